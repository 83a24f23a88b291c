#version 460
#extension GL_GOOGLE_include_directive : require

// A float copy whose source is adjacent along rows and whose destination along columns. Tiles turn in shared memory.

#include "lib/common.glsl"

layout(constant_id = 2) const uint IN_TYPE = 0;
layout(constant_id = 3) const uint OUT_TYPE = 0;
layout(constant_id = 4) const uint WIDTH = 1;  // 4 where both sides are whole, aligned vectors.

layout(push_constant) uniform Params {
  Pointer source;
  Pointer destination;
  Pointer overflow;
  uint rows, columns;
  uint source_column_stride, destination_row_stride;
  uint batch_sizes[2];
  uint source_batch_strides[2];
  uint destination_batch_strides[2];
} p;

const uint TILE = 64;
const uint LINES = THREADS * WIDTH / TILE;
shared float tile[TILE][TILE + 1];  // The odd pitch spreads a column over the banks.

void main() {
  overflow_flag = p.overflow;
  const uint across = ceil_div(p.columns, TILE), down = ceil_div(p.rows, TILE);
  const uint batch = group_index() / (across * down);
  const uint outer = batch / p.batch_sizes[1], inner = batch % p.batch_sizes[1];
  if (outer >= p.batch_sizes[0]) return;
  const uint first_column = group_index() % across * TILE, first_row = group_index() / across % down * TILE;
  const uint along = thread_index() * WIDTH % TILE, line = thread_index() * WIDTH / TILE;

  const uint from = outer * p.source_batch_strides[0] + inner * p.source_batch_strides[1] + min(first_row + along, p.rows - WIDTH);
  vec4 loaded[TILE / LINES];
  UNROLL for (uint i = 0; i < TILE / LINES; ++i) {
    const uint at = from + min(first_column + i * LINES + line, p.columns - 1) * p.source_column_stride;
    loaded[i] = WIDTH == 4 ? load4(p.source, IN_TYPE, at) : vec4(load1(p.source, IN_TYPE, at));
  }
  UNROLL for (uint i = 0; i < TILE / LINES; ++i) {
    UNROLL for (uint j = 0; j < WIDTH; ++j) tile[i * LINES + line][along + j] = loaded[i][j];
  }
  barrier();

  if (first_column + along >= p.columns) return;
  const uint to = outer * p.destination_batch_strides[0] + inner * p.destination_batch_strides[1] + first_column + along;
  UNROLL for (uint i = 0; i < TILE / LINES; ++i) {
    const uint row = i * LINES + line, at = to + (first_row + row) * p.destination_row_stride;
    vec4 turned;
    UNROLL for (uint j = 0; j < WIDTH; ++j) turned[j] = tile[along + j][row];
    if (first_row + row < p.rows) store_up_to4(p.destination, OUT_TYPE, at, int(WIDTH), true, turned);
  }
}
