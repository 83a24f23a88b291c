#version 460
#extension GL_GOOGLE_include_directive : require

// The KHR tier, for f16 operands. The next tile is on its way from memory while subgroups multiply fragments of this
// one out of shared memory. There are STAGES buffers there: 1 or 2.

#include "lib/cooperative.glsl"
#include "lib/common.glsl"
#include "lib/matmul.glsl"
#include "lib/matmul_loads.glsl"

// Shared memory is counted in cells of 16 bytes. One spare cell a line keeps fragment loads free of bank conflicts.
const uint A_PITCH = (A_FORM == FORM_COLUMNS ? TILE_M : TILE_K) / 8 + 1;
const uint B_PITCH = (B_FORM == FORM_COLUMNS ? TILE_N : TILE_K) / 8 + 1;
const uint B_START = (A_FORM == FORM_COLUMNS ? TILE_K : TILE_M) * A_PITCH;
const uint STAGE_CELLS = B_START + (B_FORM == FORM_COLUMNS ? TILE_K : TILE_N) * B_PITCH;
const uint SUM_PITCH = SHARE_N / 4 + 1;
const uint SUM_CELLS = THREADS / SUBGROUP * FRAGMENT_M * SUM_PITCH;
const uint CELLS = STAGES * STAGE_CELLS > SUM_CELLS ? STAGES * STAGE_CELLS : SUM_CELLS;
shared uvec4 cells[CELLS];

const uint DOWN = SHARE_M / FRAGMENT_M, ACROSS = SHARE_N / FRAGMENT_N;

#define Left coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_K, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_K, FRAGMENT_N, gl_MatrixUseB>
#define Sums coopmat<float, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_N, gl_MatrixUseAccumulator>

uint cell_at(uvec2 place, uint form, uint pitch) {
  return form == FORM_COLUMNS ? place.y * pitch + place.x / 8 : place.x * pitch + place.y / 8;
}

// x + (slope - 1) min(x, 0), with slope - 1 as the sum of two f16 numbers.
uint sloped(uint pair) {
  const f16vec2 x = unpackFloat2x16(pair), zero = f16vec2(0);
  if (SLOPE_BITS == 0) return packFloat2x16(mix(x, zero, lessThan(x, zero)));
  const float change = uintBitsToFloat(SLOPE_BITS) - 1, coarse = trunc(change * 1024) / 1024;
  const f16vec2 negative = min(x, zero);
  precise const f16vec2 y = fma(negative, f16vec2(change - coarse), fma(negative, f16vec2(coarse), x));
  return packFloat2x16(y);
}

// Stages the tile that is in registers, and sends for the one after.
void move_on(uint base, uint staged_k) {
  UNROLL for (uint i = 0; i < A_LOADS; ++i) {
    uvec4 cell = a_next[i].low;
    if (HAS_SLOPE) cell = uvec4(sloped(cell.x), sloped(cell.y), sloped(cell.z), sloped(cell.w));
    if (has_cell(i, A_CELLS)) cells[base + cell_at(place_of(i, A_FORM, TILE_M), A_FORM, A_PITCH)] = cell;
  }
  UNROLL for (uint i = 0; i < B_LOADS; ++i) {
    if (has_cell(i, B_CELLS)) cells[base + B_START + cell_at(place_of(i, B_FORM, TILE_N), B_FORM, B_PITCH)] = b_next[i].low;
  }
  if (staged_k + TILE_K < tile.end_k) fetch(staged_k + TILE_K);
}

void load_left(out Left a, uint start, uint fragment, uint k) {
  const uint at = start + cell_at(uvec2(fragment * FRAGMENT_M, k), A_FORM, A_PITCH);
  if (A_FORM == FORM_COLUMNS) {
    coopMatLoad(a, cells, at, A_PITCH, COLUMN_MAJOR);
  } else {
    coopMatLoad(a, cells, at, A_PITCH, ROW_MAJOR);
  }
}

void load_right(out Right b, uint start, uint fragment, uint k) {
  const uint at = start + cell_at(uvec2(fragment * FRAGMENT_N, k), B_FORM, B_PITCH);
  if (B_FORM == FORM_COLUMNS) {
    coopMatLoad(b, cells, at, B_PITCH, ROW_MAJOR);
  } else {
    coopMatLoad(b, cells, at, B_PITCH, COLUMN_MAJOR);
  }
}

void multiply(Left a, Right b0, Right b1, inout Sums left, inout Sums right) {
  left = coopMatMulAdd(a, b0, left);
  if (ACROSS > 1) right = coopMatMulAdd(a, b1, right);
}

// ---- The epilogue, of one fragment's rows of a subgroup's share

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

void finish_aligned(uint row, uint column, uint base) {
  const uint line = gl_SubgroupInvocationID / OCTETS, octet = gl_SubgroupInvocationID % OCTETS;
  row += tile.row + line;
  column += tile.column + 8 * octet;
  if (line >= FRAGMENT_M || column >= p.n) return;
  const vec8 bias = HAS_BIAS ? load8(p.bias, TYPE_F32, tile.bias + column) : vec8(0);
  Packed8 residuals[PASSES];
  UNROLL for (uint pass = 0; pass < PASSES; ++pass) {
    const uint r = min(row + pass * PASS_ROWS, p.m - 1);
    if (HAS_RESIDUAL) residuals[pass] = load_packed8(p.residual, RESIDUAL_TYPE, tile.residual + r * p.residual_stride + column);
  }
  UNROLL for (uint pass = 0; pass < PASSES; ++pass) {
    const uint r = row + pass * PASS_ROWS, at = base + (pass * PASS_ROWS + line) * SUM_PITCH + 2 * octet;
    vec8 y = activated(vec8(uintBitsToFloat(cells[at]), uintBitsToFloat(cells[at + 1])) * p.scale + bias);
    if (HAS_RESIDUAL) y += unpack8(residuals[pass], RESIDUAL_TYPE);
    if (r < p.m) store8(p.result, OUT_TYPE, tile.result + r * p.result_stride + column, clamped(y));
  }
}

// Fragments are opaque, so sums pass through shared memory to reach threads that know their place.
void finish(uint row, uint column, Sums left, Sums right) {
  const uint base = gl_SubgroupID * FRAGMENT_M * SUM_PITCH;
  coopMatStore(left, cells, base, SUM_PITCH, ROW_MAJOR);
  if (ACROSS > 1) coopMatStore(right, cells, base + FRAGMENT_N / 4, SUM_PITCH, ROW_MAJOR);
  SUBGROUP_SYNC();
  if (PHASES > 0) {
    finish_scattered(row, column, base);
  } else if (OUT_ALIGNED && OCTETS <= SUBGROUP) {
    finish_aligned(row, column, base);
  } else {
    finish_any(row, column, base);
  }
  SUBGROUP_SYNC();
}

void main() {
  if (!find_tile()) return;
  const uint row = gl_SubgroupID / (TILE_N / SHARE_N) * SHARE_M, column = gl_SubgroupID % (TILE_N / SHARE_N) * SHARE_N;
  const uint a_start = cell_at(uvec2(row, 0), A_FORM, A_PITCH), b_start = B_START + cell_at(uvec2(column, 0), B_FORM, B_PITCH);
  // Up to 4 x 2 fragments, each with a name: as an array they are several times slower on NVIDIA.
  Sums s00 = Sums(0), s01 = s00, s10 = s00, s11 = s00, s20 = s00, s21 = s00, s30 = s00, s31 = s00;

  find_windows();
  fetch(tile.first_k);
  move_on(0, tile.first_k);
  barrier();
  uint base = 0;
  [[dont_unroll]] for (uint first_k = tile.first_k; first_k < tile.end_k; first_k += TILE_K) {
    UNROLL for (uint k = 0; k < TILE_K; k += FRAGMENT_K) {
      Left a0, a1, a2, a3;
      Right b0, b1;
      load_right(b0, base + b_start, 0, k);
      load_right(b1, base + b_start, ACROSS - 1, k);
      load_left(a0, base + a_start, 0, k);
      if (DOWN > 1) load_left(a1, base + a_start, 1, k);
      if (DOWN > 2) load_left(a2, base + a_start, 2, k);
      if (DOWN > 3) load_left(a3, base + a_start, 3, k);
      // Here the stores come after every load that they might seem to overwrite, and still have products to hide behind.
      if (STAGES > 1 && k + FRAGMENT_K == TILE_K) move_on(STAGE_CELLS - base, first_k + TILE_K);
      multiply(a0, b0, b1, s00, s01);
      if (DOWN > 1) multiply(a1, b0, b1, s10, s11);
      if (DOWN > 2) multiply(a2, b0, b1, s20, s21);
      if (DOWN > 3) multiply(a3, b0, b1, s30, s31);
    }
    if (STAGES > 1) {
      base = STAGE_CELLS - base;
    } else {
      barrier();
      move_on(0, first_k + TILE_K);
    }
    barrier();
  }

  finish(row, column, s00, s01);
  if (DOWN > 1) finish(row + FRAGMENT_M, column, s10, s11);
  if (DOWN > 2) finish(row + 2 * FRAGMENT_M, column, s20, s21);
  if (DOWN > 3) finish(row + 3 * FRAGMENT_M, column, s30, s31);
}
