#version 460
#extension GL_GOOGLE_include_directive : require

// Ends a product whose K was split: adds the STAGES parts in a fixed order, and applies the epilogue.
// `a` is f32 [parts, batch, m, a_stride].

#include "lib/common.glsl"
#include "lib/matmul.glsl"

void main() {
  if (!find_tile()) return;
  const uint row = thread_index() / (TILE_N / 4), column = thread_index() % (TILE_N / 4) * 4;
  if (tile.row + row >= p.m || tile.column + column >= p.n) return;
  const uint at = (tile.batch * p.m + tile.row + row) * p.a_stride + tile.column + column;
  const uint part_stride = p.batch_sizes[0] * p.batch_sizes[1] * p.m * p.a_stride;
  vec4 sums = vec4(0);
  UNROLL for (uint part = 0; part < STAGES; ++part) sums += load4(p.a, TYPE_F32, at + part * part_stride);
  finish4(row, column, sums);
}
