#version 460
#extension GL_GOOGLE_include_directive : require

// A team holds up to 4 whole rows of `a` in registers, so it can normalise them first, and multiplies them by up to
// 4 columns. TEAM >= 16. Built with DOTS, it multiplies i8 weights by integer dot products.

#ifdef DOTS
#extension GL_EXT_spirv_intrinsics : require
#endif
#include "lib/common.glsl"
#include "lib/matvec.glsl"
#include "lib/team.glsl"

const uint TEAMS = THREADS / TEAM;
vec8 a[ROWS * CELLS];
Packed8 b[COLUMNS * CELLS];

// A kernel that polls keeps its gains and biases here. In registers they would leave room for fewer kernels to wait.
shared vec4 affine[POLLS && HAS_GAIN ? 4 * CELLS * TEAM : 1];

void share_gains() {
  const uint quads = CELLS * TEAM * 2;
  UNROLL for (uint turn = 0; turn < (HAS_GAIN ? (quads + THREADS - 1) / THREADS : 0); ++turn) {
    const uint quad = min(turn * THREADS + thread_index(), quads - 1), k = min(4 * quad, p.k - 4);
    affine[quad % 2 * CELLS * TEAM + quad / 2] = load4(p.norm_gain, TYPE_F32, k);
    affine[(2 + quad % 2) * CELLS * TEAM + quad / 2] = load4(p.norm_bias, TYPE_F32, k);
  }
}

vec8 gained(vec8 x, uint cell) {
  if (!HAS_GAIN) return x;
  if (!POLLS) return times8(x, gains[cell]) + biases[cell];
  const uint at = cell * TEAM + lane, plane = CELLS * TEAM;
  return times8(x, vec8(affine[at], affine[plane + at])) + vec8(affine[2 * plane + at], affine[3 * plane + at]);
}

void normalize_rows(uint rows) {
  const float share = HAS_SPARE_LANES ? 1.0 / p.k : 1.0 / (8 * CELLS * TEAM);
  vec4 sums = vec4(0);
  UNROLL for (uint i = 0; i < rows * CELLS; ++i) sums[i / CELLS] += mix(0, sum8(a[i]), has_cell(i % CELLS));
  const vec4 means = team_sum(sums, TEAM) * share;
  sums = vec4(0);
  UNROLL for (uint i = 0; i < rows * CELLS; ++i) {
    a[i] -= means[i / CELLS];
    sums[i / CELLS] += mix(0, dot8(a[i], a[i]), has_cell(i % CELLS));
  }
  const vec4 scales = inversesqrt(team_sum(sums, TEAM) * share + uintBitsToFloat(EPSILON_BITS));
  UNROLL for (uint i = 0; i < rows * CELLS; ++i) a[i] = gained(a[i] * scales[i / CELLS], i % CELLS);
}

// The teams take turns, so that none is much later than the others.
void store_normalized(uint first_row) {
  UNROLL for (uint i = 0; i < ROWS * CELLS; ++i) {
    const uint row = first_row + i / CELLS;
    if (i % TEAMS == thread_index() / TEAM && row < p.m && has_cell(i % CELLS)) store8(p.normalized, NORMALIZED_TYPE, row * p.normalized_stride + k_of(i % CELLS), a[i]);
  }
}

uint start_of_row(uint row) { return min(row, p.m - 1) * p.a_stride; }

void load_rows(uint first_row) {
  UNROLL for (uint i = 0; i < ROWS * CELLS; ++i) a[i] = load8(p.a, A_TYPE, start_of_row(first_row + i / CELLS) + k_of(i % CELLS));
}

// Polls pass the first cache by. So one team polls each row, and hands it to the others: as f16, or normalised as f32.
const uint TURNS = (ROWS + TEAMS - 1) / TEAMS, WORDS = NORMALIZES ? 2 : 1;
shared uvec4 polled[POLLS ? ROWS * CELLS * WORDS * TEAM : 1];

void poll_rows(uint first_row) {
  const uint team = thread_index() / TEAM;
  wait_for_entry(p.a, start_of_row(first_row));
  // A norm's shuffles need whole subgroups, and its barriers the whole workgroup.
  if (TEAM > SUBGROUP && NORMALIZES || subgroupAny(team < ROWS)) {
    uvec4 cells[TURNS * CELLS];
    uint unwritten;
    do {
      unwritten = 0;
      UNROLL for (uint i = 0; i < TURNS * CELLS; ++i) {
        cells[i] = peek8(p.a, start_of_row(first_row + min(i / CELLS * TEAMS + team, ROWS - 1)) + k_of(i % CELLS));
      }
      UNROLL for (uint i = 0; i < TURNS * CELLS; ++i) unwritten |= unwritten_in(cells[i]);
    } while (subgroupAny(unwritten != 0) && may_poll_again());
    UNROLL for (uint i = 0; i < TURNS * CELLS; ++i) a[i] = unpack8(Packed8(cells[i], uvec4(0)), TYPE_F16);
    if (NORMALIZES) normalize_rows(TURNS);
    UNROLL for (uint i = 0; i < TURNS * CELLS * WORDS; ++i) {
      const uint row = i / (CELLS * WORDS) * TEAMS + team;
      const uvec4 words = NORMALIZES ? floatBitsToUint(a[i / 2][i % 2]) : cells[i / WORDS];
      if (row < ROWS) polled[(row * CELLS * WORDS + i % (CELLS * WORDS)) * TEAM + lane] = words;
    }
  }
  barrier();
  UNROLL for (uint i = 0; i < ROWS * CELLS; ++i) {
    const Packed8 cell = Packed8(polled[i * WORDS * TEAM + lane], polled[(i * WORDS + WORDS - 1) * TEAM + lane]);
    a[i] = unpack8(cell, NORMALIZES ? TYPE_F32 : TYPE_F16);
  }
}

// For each row, the team's sum of column lane % 4. Lanes trade halves of their columns, which takes the fewest shuffles.
shared vec4 column_partials[TEAM > SUBGROUP ? THREADS / SUBGROUP * 4 : 1];

vec4 column_totals(vec4 sums[ROWS]) {
  vec4 totals = vec4(0);
  UNROLL for (uint r = 0; r < ROWS; ++r) {
    const vec4 ordered = mix(sums[r], sums[r].zwxy, bvec4((lane & 2) != 0));
    vec2 pair = ordered.xy + subgroupShuffleXor(ordered.zw, 2);
    pair = mix(pair, pair.yx, bvec2((lane & 1) != 0));
    totals[r] = pair.x + subgroupShuffleXor(pair.y, 1);
  }
  FOR_REACHES(4, min(TEAM, SUBGROUP), totals += subgroupShuffleXor(totals, reach))
  if (TEAM <= SUBGROUP) return totals;
  if (LOOPS) barrier();
  if (gl_SubgroupInvocationID < 4) column_partials[gl_SubgroupID * 4 + gl_SubgroupInvocationID] = totals;
  barrier();
  totals = vec4(0);
  UNROLL for (uint i = 0; i < TEAM / SUBGROUP; ++i) totals += column_partials[(thread_index() / TEAM * (TEAM / SUBGROUP) + i) * 4 + lane % 4];
  return totals;
}

#ifdef DOTS
// OpSDot, of four signed bytes in each word.
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], id = 4450)
int dot_bytes(uint a, uint b, spirv_literal int format);

// Each cell of `a` as 15-bit integers times a scale: their high bytes in xy, and their low ones in zw.
uvec4 digits[ROWS * CELLS];
float digit_scales[ROWS * CELLS];

uint pack_bytes(ivec4 x) { return uint(x.x & 255 | (x.y & 255) << 8 | (x.z & 255) << 16 | x.w << 24); }

void prepare_cell(uint i) {
  const float largest = max(max(largest_magnitude(a[i][0]), largest_magnitude(a[i][1])), 1e-30);
  digit_scales[i] = is_nan(sum8(a[i])) || largest == INFINITY ? NOT_A_NUMBER : largest / 32000;
  UNROLL for (uint j = 0; j < 2; ++j) {
    const ivec4 whole = ivec4(roundEven(a[i][j] * (32000 / largest)));
    digits[i][j] = pack_bytes((whole + 128) >> 8);
    digits[i][2 + j] = pack_bytes(whole);
  }
}

float multiply_cell(uint i, Packed8 weights) {
  const uvec2 w = weights.low.xy;
  const int high = dot_bytes(digits[i].x, w.x, 0) + dot_bytes(digits[i].y, w.y, 0);
  return digit_scales[i] * float(256 * high + dot_bytes(digits[i].z, w.x, 0) + dot_bytes(digits[i].w, w.y, 0));
}
#else
void prepare_cell(uint i) {}
float multiply_cell(uint i, Packed8 weights) { return dot8(a[i], unpack8(weights, B_TYPE)); }
#endif

// Rows and columns past the end repeat the last one; their sums are never stored.
void load_weights(uint first_column) {
  UNROLL for (uint i = 0; i < COLUMNS * CELLS; ++i) {
    b[i] = load_packed8(p.b, B_TYPE, min(first_column + i / CELLS, p.n - 1) * p.b_stride + k_of(i % CELLS));
  }
}

// Each of a team's first lanes finishes one result.
Result result_of_lane(uint first_row, uint first_column) {
  return load_result(lane < 4 * ROWS && lane % 4 < COLUMNS, first_row + lane / 4, first_column + lane % 4);
}

void main() {
  overflow_flag = p.overflow;
  lane = thread_index() % TEAM;
  const uint row_groups = ceil_div(p.m, ROWS);
  const uint block = row_groups == 1 ? group_index() : group_index() / row_groups;
  const uint first_row = (group_index() - block * row_groups) * ROWS;
  const uint team_column = thread_index() / TEAM * COLUMNS;
  uint block_column = block * TEAMS * COLUMNS;

  // Loads arrive in order, so with the rows first their norm is taken while the weights come.
  if (!RELAYS) load_rows(first_row);
  if (NORMALIZES && !POLLS) load_gains();
  load_weights(block_column + team_column);
  if (NORMALIZES && POLLS) share_gains();
  Result result = result_of_lane(first_row, block_column + team_column);
  wait_for_producer();

  if (RELAYS && !POLLS) load_rows(first_row);
  float residual = load_residual(result);
  if (POLLS) poll_rows(first_row);
  if (!POLLS && NORMALIZES) normalize_rows(ROWS);
  if (NORMALIZES && block == 0 && !is_null(p.normalized)) store_normalized(first_row);
  UNROLL for (uint i = 0; i < ROWS * CELLS; ++i) prepare_cell(i);

  while (true) {
    vec4 sums[ROWS];
    UNROLL for (uint r = 0; r < ROWS; ++r) sums[r] = vec4(0);
    UNROLL for (uint i = 0; i < COLUMNS * CELLS; ++i) {
      UNROLL for (uint r = 0; r < ROWS; ++r) sums[r][i / CELLS] += mix(0, multiply_cell(r * CELLS + i % CELLS, b[i]), has_cell(i % CELLS));
    }
    block_column += p.column_step;
    const bool goes_on = LOOPS && block_column < p.n;
    if (goes_on) load_weights(block_column + team_column);

    const vec4 totals = column_totals(sums);
    float mine = totals.x;
    UNROLL for (uint r = 1; r < ROWS; ++r) mine = mix(mine, totals[r], lane / 4 == r);
    store_result(result, mine, residual);
    if (!goes_on) break;
    result = result_of_lane(first_row, block_column + team_column);
    residual = load_residual(result);
  }
  signal_consumer();
}
