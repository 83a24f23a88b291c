#version 460
#extension GL_GOOGLE_include_directive : require

// The KHR tier, for f16 operands. The next AHEAD tiles are on their way from memory while subgroups multiply fragments
// of this one out of shared memory. There are STAGES buffers there: 1 or 2.

#include "lib/cooperative.glsl"
#include "lib/common.glsl"
#include "lib/matmul.glsl"
#include "lib/matmul_loads.glsl"

// Shared memory is counted in cells of 16 bytes. One spare cell a line keeps fragment loads free of bank conflicts.
const uint A_PITCH = (RESIDENT > 0 ? RESIDENT : A_LAYOUT == FORM_COLUMNS ? TILE_M : TILE_K) / 8 + 1;
const uint B_PITCH = (B_FORM == FORM_COLUMNS ? TILE_N : TILE_K) / 8 + 1;
const uint B_START = (RESIDENT > 0 ? 0 : A_LAYOUT == FORM_COLUMNS ? TILE_K : TILE_M) * A_PITCH;
const uint STAGE_CELLS = B_START + (B_FORM == FORM_COLUMNS ? TILE_K : TILE_N) * B_PITCH;
const uint SUM_PITCH = SHARE_N / 4 + 1;
const uint SUM_CELLS = THREADS / SUBGROUP * FRAGMENT_M * SUM_PITCH;
const uint HALO = 64;  // `resident_halo`. A resident input lies after the stages.
const uint OPERAND_CELLS = STAGES * STAGE_CELLS + (RESIDENT > 0 ? (TILE_M + HALO) * A_PITCH : 0);
const uint CELLS = OPERAND_CELLS > SUM_CELLS ? OPERAND_CELLS : SUM_CELLS;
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

uvec4 sloped(uvec4 cell) { return HAS_SLOPE ? uvec4(sloped(cell.x), sloped(cell.y), sloped(cell.z), sloped(cell.w)) : cell; }

void stage_resident_input() {
  Table t = Table(p.table);
  const uint lanes = A_PITCH - 1, rows = TILE_M + (t.kernel_width - 1) * dilation.y;
  uvec4 loaded[((TILE_M + HALO) * (A_PITCH - 1) + THREADS - 1) / THREADS];
  UNROLL for (uint i = 0; i < loaded.length(); ++i) {
    const uvec2 at = split_index(i, lanes);
    const uint x = tile.row + at.x - t.padding[1];
    loaded[i] = at.x < rows && x < in_size.y ? Words4(p.a).v[(tile.a + x * x_strides[3]) / 8 + at.y] : uvec4(0);
  }
  UNROLL for (uint i = 0; i < loaded.length(); ++i) {
    const uvec2 at = split_index(i, lanes);
    if (at.x < TILE_M + HALO) cells[STAGES * STAGE_CELLS + at.x * A_PITCH + at.y] = sloped(loaded[i]);
  }
}

// Stages the tile that is in one set of registers, and sends for the next that will take that set.
void move_on(uint base, uint set, uint staged_k) {
  UNROLL for (uint i = 0; i < A_LOADS; ++i) {
    const uvec4 cell = sloped(next_of_a(set * A_LOADS + i).low);
    if (has_cell(i, A_CELLS)) cells[base + cell_at(place_of(i, A_LAYOUT, TILE_M), A_LAYOUT, A_PITCH)] = cell;
  }
  UNROLL for (uint i = 0; i < B_LOADS; ++i) {
    if (has_cell(i, B_CELLS)) cells[base + B_START + cell_at(place_of(i, B_FORM, TILE_N), B_FORM, B_PITCH)] = b_next[set * B_LOADS + i].low;
  }
  fetch(set, staged_k + AHEAD * TILE_K);
}

void load_left(out Left a, uint start, uint fragment, uint k) {
  const uint at = start + cell_at(uvec2(fragment * FRAGMENT_M, k), A_LAYOUT, A_PITCH);
  if (A_LAYOUT == FORM_COLUMNS) {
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

// Up to 4 x 2 fragments, each with a name: as an array they are several times slower on NVIDIA.
Sums s00, s01, s10, s11, s20, s21, s30, s31;
uint a_start, b_start;

// Multiplies the tile at `base`, and stages the next from the registers of `set`.
void take_step(uint base, uint set, uint first_k) {
  const uint channels = max(RESIDENT, 1), tap_start = first_k / channels * dilation.y * A_PITCH + first_k % channels / 8;
  const uint left = a_start + (RESIDENT > 0 ? STAGES * STAGE_CELLS + tap_start : base);
  UNROLL for (uint k = 0; k < TILE_K; k += FRAGMENT_K) {
    Left a0, a1, a2, a3;
    Right b0, b1;
    load_right(b0, base + b_start, 0, k);
    load_right(b1, base + b_start, ACROSS - 1, k);
    load_left(a0, left, 0, k);
    if (DOWN > 1) load_left(a1, left, 1, k);
    if (DOWN > 2) load_left(a2, left, 2, k);
    if (DOWN > 3) load_left(a3, left, 3, k);
    // Here the stores come after every load that they might seem to overwrite, and still have products to hide behind.
    if (STAGES > 1 && k + FRAGMENT_K == TILE_K) move_on(STAGE_CELLS - base, set, first_k + TILE_K);
    multiply(a0, b0, b1, s00, s01);
    if (DOWN > 1) multiply(a1, b0, b1, s10, s11);
    if (DOWN > 2) multiply(a2, b0, b1, s20, s21);
    if (DOWN > 3) multiply(a3, b0, b1, s30, s31);
  }
  if (STAGES == 1) {
    barrier();
    move_on(0, set, first_k + TILE_K);
  }
  barrier();
}

#include "lib/matmul_khr_epilogue.glsl"

void main() {
  if (!find_tile()) return;
  const uint row = gl_SubgroupID / (TILE_N / SHARE_N) * SHARE_M, column = gl_SubgroupID % (TILE_N / SHARE_N) * SHARE_N;
  a_start = cell_at(uvec2(row, 0), A_LAYOUT, A_PITCH);
  b_start = B_START + cell_at(uvec2(column, 0), B_FORM, B_PITCH);
  s00 = s01 = s10 = s11 = s20 = s21 = s30 = s31 = Sums(0);

  find_windows();
  fetch(0, tile.first_k);
  if (AHEAD > 1) fetch(1, tile.first_k + TILE_K);
  if (RESIDENT > 0) stage_resident_input();
  move_on(0, 0, tile.first_k);
  barrier();
  const uint other = (STAGES - 1) * STAGE_CELLS;
  uint base = 0;
  [[dont_unroll]] for (uint first_k = tile.first_k; first_k < tile.end_k; first_k += AHEAD * TILE_K) {
    take_step(base, AHEAD - 1, first_k);
    if (AHEAD == 1) {
      base = other - base;
      continue;
    }
    if (first_k + TILE_K >= tile.end_k) break;
    take_step(other, 0, first_k + TILE_K);
  }

  if (is_one_run()) {
    finish_runs(row, column, s00, s10, s20, s30);
    if (ACROSS > 1) finish_runs(row, column + FRAGMENT_N, s01, s11, s21, s31);
    return;
  }
  if (IS_ALIGNED) load_addends(row, column);
  finish(0, row, column, s00, s01);
  if (DOWN > 1) finish(1, row, column, s10, s11);
  if (DOWN > 2) finish(2, row, column, s20, s21);
  if (DOWN > 3) finish(3, row, column, s30, s31);
}
