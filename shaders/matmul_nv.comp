#version 460
#extension GL_GOOGLE_include_directive : require

// The NV tier, for aligned f16 matrices. A whole tile is one matrix, and the driver does the staging.
// STAGES tiles of K are unrolled.

#include "lib/cooperative.glsl"
#extension GL_NV_cooperative_matrix2 : require
#include "lib/common.glsl"
#include "lib/matmul.glsl"
#include "lib/tensor_addressing.glsl"

#define Sums Matrix(float, TILE_M, TILE_N, gl_MatrixUseAccumulator)
#define HalfSums Matrix(float16_t, TILE_M, TILE_N, gl_MatrixUseAccumulator)

uint out_hint(uint x) { return OUT_ALIGNED ? aligned(x) : x; }

tensorLayoutNV<2, RAGGED> part_of(uint rows, uint columns, uint stride, uint row, uint height, uint column, uint width) {
  return sliceTensorLayoutNV(LAYOUT(RAGGED, rows, columns, aligned(stride)), row, height, aligned(column), width);
}

tensorLayoutNV<2, RAGGED> result_tile(uint stride) {
  return sliceTensorLayoutNV(LAYOUT(RAGGED, p.m, out_hint(p.n), out_hint(stride)), tile.row, TILE_M, out_hint(tile.column), TILE_N);
}

float finish_element(const in uint row, const in uint column, const in float sum) {
  const uint n = RAGGED == 1 ? min(tile.column + column, p.n - 1) : out_hint(tile.column) + column;
  return activated(sum * p.scale + (HAS_BIAS ? Floats(p.bias).v[n] : 0));
}

float clamp_element(const in uint row, const in uint column, const in float x) { return clamped(x); }

void accumulate(inout Sums sums, uint k) {
  Matrix(float16_t, TILE_M, TILE_K, gl_MatrixUseA) a;
  Matrix(float16_t, TILE_K, TILE_N, gl_MatrixUseB) b;
  if (A_FORM == FORM_COLUMNS) {
    coopMatLoadTensorNV(a, Halves(p.a).v, aligned(tile.a), part_of(p.k, p.m, p.a_stride, k, TILE_K, tile.row, TILE_M), TRANSPOSED);
  } else {
    coopMatLoadTensorNV(a, Halves(p.a).v, aligned(tile.a), part_of(p.m, p.k, p.a_stride, tile.row, TILE_M, k, TILE_K));
  }
  if (B_FORM == FORM_COLUMNS) {
    coopMatLoadTensorNV(b, Halves(p.b).v, aligned(tile.b), part_of(p.k, p.n, p.b_stride, k, TILE_K, tile.column, TILE_N));
  } else {
    coopMatLoadTensorNV(b, Halves(p.b).v, aligned(tile.b), part_of(p.n, p.k, p.b_stride, tile.column, TILE_N, k, TILE_K), TRANSPOSED);
  }
  sums = coopMatMulAdd(a, b, sums);
}

void main() {
  if (!find_tile()) return;
  if (RAGGED == 0) {
    // An edge tile moves inwards, where nothing needs a bounds check. It rewrites some values with the same bits.
    tile.row = min(tile.row, p.m - TILE_M);
    tile.column = min(tile.column, p.n - TILE_N);
  }

  Sums sums = Sums(0);
  uint k = tile.first_k;
  [[dont_unroll]] for (; k + STAGES * TILE_K <= tile.end_k; k += STAGES * TILE_K) {
    UNROLL for (uint i = 0; i < STAGES; ++i) accumulate(sums, k + i * TILE_K);
  }
  if (RAGGED == 1 || STAGES > 1) {
    [[dont_unroll]] for (; k < tile.end_k; k += TILE_K) accumulate(sums, k);
  }

  coopMatPerElementNV(sums, sums, finish_element);
  if (HAS_RESIDUAL) {
    HalfSums residual;
    coopMatLoadTensorNV(residual, Halves(p.residual).v, out_hint(tile.residual), result_tile(p.residual_stride));
    sums += Sums(residual);
  }
  if (HAS_LOW || HAS_HIGH) coopMatPerElementNV(sums, sums, clamp_element);
  if (OUT_TYPE == TYPE_F32) {
    coopMatStoreTensorNV(sums, Floats(p.result).v, out_hint(tile.result), result_tile(p.result_stride));
    return;
  }
  if (WATCHES) {
    coopMatPerElementNV(sums, sums, note_magnitude);
    watch(largest_stored);
  }
  coopMatStoreTensorNV(HalfSums(sums), Halves(p.result).v, out_hint(tile.result), result_tile(p.result_stride));
}
