#version 460
#extension GL_GOOGLE_include_directive : require

// The KHR tier, for f16 operands with aligned rows. The next tile is on its way from memory while subgroups multiply
// fragments of this one out of shared memory. There are STAGES buffers there: 1 or 2.

#include "lib/cooperative.glsl"
#include "lib/common.glsl"
#include "lib/matmul.glsl"

// Shared memory is counted in cells of 16 bytes. One spare cell a row keeps fragment loads free of bank conflicts.
const uint LANES = TILE_K / 8;
const uint LINES = THREADS / LANES;
const uint PITCH = LANES + 1;
const uint STAGE_CELLS = (TILE_M + TILE_N) * PITCH;
const uint SUM_PITCH = SHARE_N / 4 + 1;
const uint SUM_CELLS = THREADS / SUBGROUP * FRAGMENT_M * SUM_PITCH;
const uint CELLS = STAGES * STAGE_CELLS > SUM_CELLS ? STAGES * STAGE_CELLS : SUM_CELLS;
shared uvec4 cells[CELLS];

const uint DOWN = SHARE_M / FRAGMENT_M, ACROSS = SHARE_N / FRAGMENT_N;
const uint A_LOADS = TILE_M / LINES, B_LOADS = TILE_N / LINES;

#define Sums coopmat<float, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_N, gl_MatrixUseAccumulator>
uvec4 a_next[A_LOADS], b_next[B_LOADS];

uvec4 load_cell(Pointer from, uint index, int count) {
  if (count >= 8) return Words4(from).v[index / 8];
  return uvec4(pack_quad(load_up_to4(from, TYPE_F16, index, count, false), TYPE_F16),
               pack_quad(load_up_to4(from, TYPE_F16, index + 4, count - 4, false), TYPE_F16));
}

void fetch(Tile tile, uint first_k) {
  const uint line = thread_index() / LANES, k = first_k + thread_index() % LANES * 8;
  const int count = RAGGED == 1 ? int(p.k) - int(k) : 8;
  // Rows past the end repeat the last one; their sums are never stored.
  UNROLL for (uint i = 0; i < A_LOADS; ++i) {
    a_next[i] = load_cell(p.a, tile.a + min(tile.row + i * LINES + line, p.m - 1) * p.a_stride + k, count);
  }
  UNROLL for (uint i = 0; i < B_LOADS; ++i) {
    b_next[i] = load_cell(p.b, tile.b + min(tile.column + i * LINES + line, p.n - 1) * p.b_stride + k, count);
  }
}

void stage(uint base) {
  const uint at = base + thread_index() / LANES * PITCH + thread_index() % LANES;
  UNROLL for (uint i = 0; i < A_LOADS; ++i) cells[at + i * LINES * PITCH] = a_next[i];
  UNROLL for (uint i = 0; i < B_LOADS; ++i) cells[at + (TILE_M + i * LINES) * PITCH] = b_next[i];
}

void finish_any(Tile tile, uint row, uint column, uint base) {
  const uint quads = SHARE_N / 4;
  for (uint at = gl_SubgroupInvocationID; at < FRAGMENT_M * quads; at += SUBGROUP) {
    const uint r = at / quads, q = at % quads;
    finish4(tile, row + r, column + 4 * q, uintBitsToFloat(cells[base + r * SUM_PITCH + q]));
  }
}

// Each thread keeps to eight columns, and loads all its residuals before it needs any.
const uint OCTETS = SHARE_N / 8;
const uint PASS_ROWS = SUBGROUP / OCTETS > 0 ? SUBGROUP / OCTETS : 1;
const uint PASSES = (FRAGMENT_M + PASS_ROWS - 1) / PASS_ROWS;

void finish_aligned(Tile tile, uint row, uint column, uint base) {
  const uint line = gl_SubgroupInvocationID / OCTETS, octet = gl_SubgroupInvocationID % OCTETS;
  row += tile.row + line;
  column += tile.column + 8 * octet;
  if (line >= FRAGMENT_M || column >= p.n) return;
  const vec8 bias = HAS_BIAS ? load8(p.bias, TYPE_F32, column) : vec8(0);
  Packed8 residuals[PASSES];
  UNROLL for (uint pass = 0; pass < PASSES; ++pass) {
    const uint r = min(row + pass * PASS_ROWS, p.m - 1);
    if (HAS_RESIDUAL) residuals[pass] = load_packed8(p.residual, RESIDUAL_TYPE, tile.residual + r * p.residual_stride + column);
  }
  UNROLL for (uint pass = 0; pass < PASSES; ++pass) {
    const uint r = row + pass * PASS_ROWS, at = base + (pass * PASS_ROWS + line) * SUM_PITCH + 2 * octet;
    vec8 y = vec8(uintBitsToFloat(cells[at]), uintBitsToFloat(cells[at + 1])) * p.scale + bias;
    y = vec8(activate(ACTIVATION, y[0], p.alpha), activate(ACTIVATION, y[1], p.alpha));
    if (HAS_RESIDUAL) y += unpack8(residuals[pass], RESIDUAL_TYPE);
    if (r < p.m) store8(p.result, OUT_TYPE, tile.result + r * p.result_stride + column, y);
  }
}

#define Left coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_K, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, FRAGMENT_K, FRAGMENT_N, gl_MatrixUseB>

void multiply(Left a, Right b0, Right b1, inout Sums left, inout Sums right) {
  left = coopMatMulAdd(a, b0, left);
  if (ACROSS > 1) right = coopMatMulAdd(a, b1, right);
}

// Stages the step that is in registers, and sends for the one after.
void move_on(Tile tile, uint base, uint staged_k) {
  stage(base);
  if (staged_k + TILE_K < p.k) fetch(tile, staged_k + TILE_K);
}

// Fragments are opaque, so sums pass through shared memory to reach threads that know their place.
void finish(Tile tile, uint row, uint column, Sums left, Sums right) {
  const uint base = gl_SubgroupID * FRAGMENT_M * SUM_PITCH;
  coopMatStore(left, cells, base, SUM_PITCH, ROW_MAJOR);
  if (ACROSS > 1) coopMatStore(right, cells, base + FRAGMENT_N / 4, SUM_PITCH, ROW_MAJOR);
  SUBGROUP_SYNC();
  if (OUT_ALIGNED && OCTETS <= SUBGROUP) {
    finish_aligned(tile, row, column, base);
  } else {
    finish_any(tile, row, column, base);
  }
  SUBGROUP_SYNC();
}

void main() {
  Tile tile;
  if (!find_tile(tile)) return;
  const uint row = gl_SubgroupID / (TILE_N / SHARE_N) * SHARE_M, column = gl_SubgroupID % (TILE_N / SHARE_N) * SHARE_N;
  // Up to 4 x 2 fragments, each with a name: as an array they are several times slower on NVIDIA.
  Sums s00 = Sums(0), s01 = s00, s10 = s00, s11 = s00, s20 = s00, s21 = s00, s30 = s00, s31 = s00;

  fetch(tile, 0);
  move_on(tile, 0, 0);
  barrier();
  uint base = 0;
  [[dont_unroll]] for (uint first_k = 0; first_k < p.k; first_k += TILE_K) {
    UNROLL for (uint k = 0; k < TILE_K; k += FRAGMENT_K) {
      const uint a = base + row * PITCH + k / 8, b = base + (TILE_M + column) * PITCH + k / 8;
      Left a0, a1, a2, a3;
      Right b0, b1;
      coopMatLoad(b0, cells, b, PITCH, COLUMN_MAJOR);
      coopMatLoad(b1, cells, b + (ACROSS - 1) * FRAGMENT_N * PITCH, PITCH, COLUMN_MAJOR);
      coopMatLoad(a0, cells, a, PITCH, ROW_MAJOR);
      if (DOWN > 1) coopMatLoad(a1, cells, a + FRAGMENT_M * PITCH, PITCH, ROW_MAJOR);
      if (DOWN > 2) coopMatLoad(a2, cells, a + 2 * FRAGMENT_M * PITCH, PITCH, ROW_MAJOR);
      if (DOWN > 3) coopMatLoad(a3, cells, a + 3 * FRAGMENT_M * PITCH, PITCH, ROW_MAJOR);
      // Here the stores come after every load that they might seem to overwrite, and still have products to hide behind.
      if (STAGES > 1 && k + FRAGMENT_K == TILE_K) move_on(tile, STAGE_CELLS - base, first_k + TILE_K);
      multiply(a0, b0, b1, s00, s01);
      if (DOWN > 1) multiply(a1, b0, b1, s10, s11);
      if (DOWN > 2) multiply(a2, b0, b1, s20, s21);
      if (DOWN > 3) multiply(a3, b0, b1, s30, s31);
    }
    if (STAGES > 1) {
      base = STAGE_CELLS - base;
    } else {
      barrier();
      move_on(tile, 0, first_k + TILE_K);
    }
    barrier();
  }

  finish(tile, row, column, s00, s01);
  if (DOWN > 1) finish(tile, row + FRAGMENT_M, column, s10, s11);
  if (DOWN > 2) finish(tile, row + 2 * FRAGMENT_M, column, s20, s21);
  if (DOWN > 3) finish(tile, row + 3 * FRAGMENT_M, column, s30, s31);
}
