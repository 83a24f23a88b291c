// How matmul_khr.comp stores its sums. They pass through `cells`, which the operands no longer need.

// ---- One fragment's rows of a subgroup's share

void finish_any(uint row, uint column, uint base) {
  const uint quads = SHARE_N / 4;
  for (uint at = gl_SubgroupInvocationID; at < FRAGMENT_M * quads; at += SUBGROUP) {
    const uint r = at / quads, q = at % quads;
    finish4(row + r, column + 4 * q, uintBitsToFloat(cells[base + r * SUM_PITCH + q]));
  }
}

// Neighbouring threads take neighbouring places of one channel.
void finish_scattered(uint row, uint column, uint base) {
  const uint run = SHARE_N % max(PHASES, 1) == 0 ? max(PHASES, 1) : 1;
  const bool steps = run == PHASES;  // Otherwise each column is located by itself.
  [[dont_unroll]] for (uint at = gl_SubgroupInvocationID; at < FRAGMENT_M * (steps ? run : SHARE_N); at += SUBGROUP) {
    const uint r = at / run % FRAGMENT_M, first = at / (run * FRAGMENT_M) + at % run;
    const Scatter to = start_scatter(row + r, column + first);
    UNROLL for (uint step = 0; step < (steps ? SHARE_N / run : 1); ++step) {
      const uint c = first + step * run;
      scatter(to, step, uintBitsToFloat(cells[base + r * SUM_PITCH + c / 4][c % 4]));
    }
  }
}

// Each thread keeps to eight columns, and loads all its residuals before it needs any.
const uint OCTETS = SHARE_N / 8;
const uint PASS_ROWS = SUBGROUP / OCTETS > 0 ? SUBGROUP / OCTETS : 1;
const uint PASSES = (FRAGMENT_M + PASS_ROWS - 1) / PASS_ROWS;

const bool IS_ALIGNED = PHASES == 0 && OUT_ALIGNED && OCTETS <= SUBGROUP;
vec8 bias;
Packed8 residuals[DOWN * PASSES];

void load_addends(uint row, uint column) {
  row += tile.row + gl_SubgroupInvocationID / OCTETS;
  column = min(column + tile.column + gl_SubgroupInvocationID % OCTETS * 8, p.n - 8);
  bias = HAS_BIAS ? load8(p.bias, TYPE_F32, tile.bias + column) : vec8(0);
  UNROLL for (uint i = 0; i < (HAS_RESIDUAL ? DOWN * PASSES : 0); ++i) {
    const uint r = min(row + i / PASSES * FRAGMENT_M + i % PASSES * PASS_ROWS, p.m - 1);
    residuals[i] = load_packed8(p.residual, RESIDUAL_TYPE, tile.residual + r * p.residual_stride + column);
  }
}

void finish_aligned(uint index, uint row, uint column, uint base) {
  const uint line = gl_SubgroupInvocationID / OCTETS, octet = gl_SubgroupInvocationID % OCTETS;
  row += tile.row + line;
  column += tile.column + 8 * octet;
  if (PASS_ROWS > FRAGMENT_M && line >= FRAGMENT_M) return;
  UNROLL for (uint pass = 0; pass < PASSES; ++pass) {
    const uint r = row + pass * PASS_ROWS, at = base + (pass * PASS_ROWS + line) * SUM_PITCH + 2 * octet;
    vec8 y = activated(vec8(uintBitsToFloat(cells[at]), uintBitsToFloat(cells[at + 1])) * p.scale + bias);
    if (HAS_RESIDUAL) y += unpack8(residuals[index * PASSES + pass], RESIDUAL_TYPE);
    if (r < p.m && column < p.n) store8(p.result, OUT_TYPE, tile.result + r * p.result_stride + column, clamped(y));
  }
}

// Fragments are opaque, so sums pass through shared memory to reach threads that know their place.
void finish(uint index, uint row, uint column, Sums left, Sums right) {
  row += index * FRAGMENT_M;
  const uint base = gl_SubgroupID * FRAGMENT_M * SUM_PITCH;
  coopMatStore(left, cells, base, SUM_PITCH, ROW_MAJOR);
  if (ACROSS > 1) coopMatStore(right, cells, base + FRAGMENT_N / 4, SUM_PITCH, ROW_MAJOR);
  SUBGROUP_SYNC();
  if (PHASES > 0) {
    finish_scattered(row, column, base);
  } else if (IS_ALIGNED) {
    finish_aligned(index, row, column, base);
  } else {
    finish_any(row, column, base);
  }
  SUBGROUP_SYNC();
}

// ---- A transposed convolution, whose planes take aligned cells but for the ends of a subgroup's run

const uint STRIDE = PHASES > 1 ? PHASES : 1;
const uint RUN = SHARE_M * STRIDE;  // The places of one channel.
const uint COLUMN_PITCH = SHARE_M / 4 + 1;

float sum_at(uint base, uint channel, uint place) {
  const uint row = place / STRIDE;
  return uintBitsToFloat(cells[base + (channel * STRIDE + place % STRIDE) * COLUMN_PITCH + row / 4][row % 4]);
}

void finish_runs(uint row, uint column, Sums first, Sums second, Sums third, Sums fourth) {
  const uint base = gl_SubgroupID * FRAGMENT_N * COLUMN_PITCH, channels = FRAGMENT_N / STRIDE;
  coopMatStore(first, cells, base, COLUMN_PITCH, COLUMN_MAJOR);
  if (DOWN > 1) coopMatStore(second, cells, base + FRAGMENT_M / 4, COLUMN_PITCH, COLUMN_MAJOR);
  if (DOWN > 2) coopMatStore(third, cells, base + 2 * FRAGMENT_M / 4, COLUMN_PITCH, COLUMN_MAJOR);
  if (DOWN > 3) coopMatStore(fourth, cells, base + 3 * FRAGMENT_M / 4, COLUMN_PITCH, COLUMN_MAJOR);
  SUBGROUP_SYNC();
  const Scatter to = start_scatter(row, column);
  const uint head = -to.result % 8;
  UNROLL for (uint turn = 0; turn < (channels * RUN / 8 + SUBGROUP - 1) / SUBGROUP; ++turn) {
    const uint cell = turn * SUBGROUP + gl_SubgroupInvocationID, channel = min(cell / (RUN / 8), channels - 1);
    const uint place = head + min(cell % (RUN / 8), RUN / 8 - 2) * 8;
    vec8 y;
    UNROLL for (uint i = 0; i < 8; ++i) y[i / 4][i % 4] = sum_at(base, channel, place + i);
    y = activated(y * p.scale + (HAS_BIAS ? load1(p.bias, TYPE_F32, tile.bias + to.channel + channel) : 0));
    store8(p.result, OUT_TYPE, to.result + channel * to.result_step + place, clamped(y));
  }
  for (uint at = gl_SubgroupInvocationID; at < channels * 8; at += SUBGROUP) {
    const uint place = at % 8 < head ? at % 8 : RUN - 8 + at % 8;
    Scatter own = to;
    own.result += place;
    scatter(own, at / 8, sum_at(base, at / 8, place));
  }
  SUBGROUP_SYNC();
}

// Whether all of the tile's sums exist, in one line of the result, and `finish_runs` has the room for them.
bool is_one_run() {
  // glslang makes invalid SPIR-V of these as one condition.
  if (PHASES < 2 || !OUT_ALIGNED) return false;
  if (FRAGMENT_N % STRIDE != 0) return false;
  if (THREADS / SUBGROUP * FRAGMENT_N * COLUMN_PITCH > CELLS) return false;
  Table t = Table(p.table);
  const uint first = cell_of(tile.row).z * PHASES;
  return first >= t.crop && first + TILE_M * PHASES <= t.out_width + t.crop && tile.column + TILE_N <= p.n;
}
