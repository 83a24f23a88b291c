#version 460
#extension GL_GOOGLE_include_directive : require

// A product whose K is a cell or two, as a LoRA's second factor has. Its time is that of the result's memory, so each
// thread makes SHARE_M rows of four columns, with no staging. `a` is in rows, and everything is aligned.

#include "lib/common.glsl"
#include "lib/matmul.glsl"

void main() {
  if (!find_tile()) return;
  const uint row = tile.row + thread_index() / (TILE_N / 4) * SHARE_M, column = tile.column + thread_index() % (TILE_N / 4) * 4;
  if (row >= p.m || column >= p.n) return;
  vec4 sums[SHARE_M], residuals[SHARE_M];
  UNROLL for (uint i = 0; i < SHARE_M; ++i) {
    sums[i] = residuals[i] = vec4(0);
    if (HAS_RESIDUAL) residuals[i] = load4(p.residual, RESIDUAL_TYPE, tile.residual + min(row + i, p.m - 1) * p.residual_stride + column);
  }
  UNROLL for (uint k = 0; k < TILE_K; k += 4) {
    mat4 b;
    UNROLL for (uint j = 0; j < 4; ++j) {
      b[j] = load4(p.b, B_TYPE, tile.b + (B_FORM == FORM_COLUMNS ? (k + j) * p.b_stride + column : (column + j) * p.b_stride + k));
    }
    UNROLL for (uint i = 0; i < SHARE_M; ++i) {
      const vec4 a = load4(p.a, A_TYPE, tile.a + min(row + i, p.m - 1) * p.a_stride + k);
      sums[i] += B_FORM == FORM_COLUMNS ? b * a : a * b;
    }
  }
  const vec4 bias = HAS_BIAS ? load4(p.bias, TYPE_F32, column) : vec4(0);
  UNROLL for (uint i = 0; i < SHARE_M; ++i) {
    const vec4 y = clamped(activated(sums[i] * p.scale + bias) + residuals[i]);
    if (row + i < p.m) store4(p.result, OUT_TYPE, tile.result + (row + i) * p.result_stride + column, y);
  }
}
