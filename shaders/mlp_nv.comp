#version 460
#extension GL_GOOGLE_include_directive : require

// A workgroup holds TILE_M whole rows of the input and of the result, and makes the hidden rows TILE_H columns at a time.

#include "lib/cooperative.glsl"
#extension GL_NV_cooperative_matrix2 : require
#include "lib/common.glsl"
#include "lib/mlp.glsl"
#include "lib/tensor_addressing.glsl"

#define Hidden Matrix(float, TILE_M, TILE_H, gl_MatrixUseAccumulator)
#define Sums Matrix(float, TILE_M, WIDTH, gl_MatrixUseAccumulator)
#define HalfSums Matrix(float16_t, TILE_M, WIDTH, gl_MatrixUseAccumulator)

uint first_hidden;

float finish_hidden(const in uint row, const in uint column, const in float sum) {
  const float x = clamped(activated(sum + Floats(p.b1).v[aligned(first_hidden) + column]));
  return WATCHES ? note_magnitude(row, column, x) : x;
}

float add_bias(const in uint row, const in uint column, const in float sum) { return sum + Floats(p.b2).v[column]; }

void main() {
  overflow_flag = p.overflow;
  // The last tile moves inwards, and rewrites some values with the same bits.
  const tensorLayoutNV<2> rows = sliceTensorLayoutNV(LAYOUT(0, p.rows, WIDTH, WIDTH), min(group_index() * TILE_M, p.rows - TILE_M), TILE_M, 0, WIDTH);
  Matrix(float16_t, TILE_M, WIDTH, gl_MatrixUseA) x;
  coopMatLoadTensorNV(x, Halves(p.x).v, 0, rows);

  Sums sums = Sums(0);
  [[dont_unroll]] for (first_hidden = 0; first_hidden < p.hidden; first_hidden += TILE_H) {
    Matrix(float16_t, WIDTH, TILE_H, gl_MatrixUseB) w1;
    Matrix(float16_t, TILE_H, WIDTH, gl_MatrixUseB) w2;
    coopMatLoadTensorNV(w1, Halves(p.w1).v, 0, sliceTensorLayoutNV(LAYOUT(0, p.hidden, WIDTH, WIDTH), first_hidden, TILE_H, 0, WIDTH), TRANSPOSED);
    coopMatLoadTensorNV(w2, Halves(p.w2).v, 0,
                        sliceTensorLayoutNV(LAYOUT(0, WIDTH, p.hidden, aligned(p.hidden)), 0, WIDTH, aligned(first_hidden), TILE_H), TRANSPOSED);
    Hidden hidden = coopMatMulAdd(x, w1, Hidden(0));
    coopMatPerElementNV(hidden, hidden, finish_hidden);
    sums = coopMatMulAdd(Matrix(float16_t, TILE_M, TILE_H, gl_MatrixUseA)(hidden), w2, sums);
  }

  coopMatPerElementNV(sums, sums, add_bias);
  if (HAS_RESIDUAL) {
    HalfSums residual;
    coopMatLoadTensorNV(residual, Halves(p.residual).v, 0, rows);
    sums += Sums(residual);
  }
  if (WATCHES) {
    watch(largest_stored);
    coopMatPerElementNV(sums, sums, note_magnitude);
    watch(largest_stored);
  }
  coopMatStoreTensorNV(HalfSums(sums), Halves(p.result).v, 0, rows);
}
