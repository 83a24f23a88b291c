#version 460
#extension GL_GOOGLE_include_directive : require

// The NV tier, for f16 operands with aligned rows. A whole tile is one matrix, and the driver does the staging.
// STAGES steps of K are unrolled.

#include "lib/cooperative.glsl"
#extension GL_NV_cooperative_matrix2 : require
#include "lib/common.glsl"
#include "lib/matmul.glsl"

layout(buffer_reference, buffer_reference_align = 16) buffer Halves { float16_t v[]; };
layout(buffer_reference, buffer_reference_align = 16) buffer Floats { float v[]; };

#define Layout tensorLayoutNV<2, RAGGED>
#define Sums coopmat<float, gl_ScopeWorkgroup, TILE_M, TILE_N, gl_MatrixUseAccumulator>
#define HalfSums coopmat<float16_t, gl_ScopeWorkgroup, TILE_M, TILE_N, gl_MatrixUseAccumulator>

// Masking changes nothing, but proves the alignment that vector accesses need.
uint in_hint(uint x) { return x & ~7u; }
uint out_hint(uint x) { return OUT_ALIGNED ? x & ~7u : x; }

Layout matrix_layout(uint rows, uint columns, uint stride) {
  Layout shape = createTensorLayoutNV(2, RAGGED);
  return setTensorLayoutStrideNV(setTensorLayoutDimensionNV(shape, rows, columns), stride, 1);
}

Layout tile_layout(Tile tile, uint stride) {
  return sliceTensorLayoutNV(matrix_layout(p.m, out_hint(p.n), out_hint(stride)), tile.row, TILE_M, out_hint(tile.column), TILE_N);
}

Tile tile;

float finish_element(const in uint row, const in uint column, const in float sum) {
  const uint n = RAGGED == 1 ? min(tile.column + column, p.n - 1) : out_hint(tile.column) + column;
  return activate(ACTIVATION, sum * p.scale + (HAS_BIAS ? Floats(p.bias).v[n] : 0), p.alpha);
}

float largest = 0;

float note_magnitude(const in uint row, const in uint column, const in float x) {
  largest = max(largest, abs(x));
  return x;
}

void accumulate(inout Sums sums, Tile tile, uint k) {
  coopmat<float16_t, gl_ScopeWorkgroup, TILE_M, TILE_K, gl_MatrixUseA> a;
  coopmat<float16_t, gl_ScopeWorkgroup, TILE_K, TILE_N, gl_MatrixUseB> b;
  coopMatLoadTensorNV(a, Halves(p.a).v, in_hint(tile.a),
                      sliceTensorLayoutNV(matrix_layout(p.m, p.k, in_hint(p.a_stride)), tile.row, TILE_M, in_hint(k), TILE_K));
  coopMatLoadTensorNV(b, Halves(p.b).v, in_hint(tile.b),
                      sliceTensorLayoutNV(matrix_layout(p.n, p.k, in_hint(p.b_stride)), tile.column, TILE_N, in_hint(k), TILE_K),
                      createTensorViewNV(2, false, 1, 0));
  sums = coopMatMulAdd(a, b, sums);
}

void main() {
  if (!find_tile(tile)) return;
  if (RAGGED == 0) {
    // An edge tile moves inwards, where nothing needs a bounds check. It rewrites some values with the same bits.
    tile.row = min(tile.row, p.m - TILE_M);
    tile.column = min(tile.column, p.n - TILE_N);
  }

  Sums sums = Sums(0);
  uint k = 0;
  [[dont_unroll]] for (; k + STAGES * TILE_K <= p.k; k += STAGES * TILE_K) {
    UNROLL for (uint i = 0; i < STAGES; ++i) accumulate(sums, tile, k + i * TILE_K);
  }
  if (RAGGED == 1 || STAGES > 1) {
    [[dont_unroll]] for (; k < p.k; k += TILE_K) accumulate(sums, tile, k);
  }

  coopMatPerElementNV(sums, sums, finish_element);
  if (HAS_RESIDUAL) {
    HalfSums residual;
    coopMatLoadTensorNV(residual, Halves(p.residual).v, out_hint(tile.residual), tile_layout(tile, p.residual_stride));
    sums += Sums(residual);
  }
  if (OUT_TYPE == TYPE_F32) {
    coopMatStoreTensorNV(sums, Floats(p.result).v, out_hint(tile.result), tile_layout(tile, p.result_stride));
  } else {
    if (WATCHES) {
      coopMatPerElementNV(sums, sums, note_magnitude);
      watch(largest);
    }
    coopMatStoreTensorNV(HalfSums(sums), Halves(p.result).v, out_hint(tile.result), tile_layout(tile, p.result_stride));
  }
}
