#version 460
#extension GL_GOOGLE_include_directive : require

// A float copy whose source is adjacent along rows and whose destination along columns. Tiles turn in shared memory.

#include "lib/common.glsl"

layout(constant_id = 2) const uint IN_TYPE = 0;
layout(constant_id = 3) const uint OUT_TYPE = 0;

layout(push_constant) uniform Params {
  Pointer source;
  Pointer destination;
  uint rows, columns;
  uint source_column_stride, destination_row_stride;
  uint batch_sizes[2];
  uint source_batch_strides[2];
  uint destination_batch_strides[2];
} p;

const uint TILE = 64;
const uint LINES = THREADS / TILE;
shared float tile[TILE][TILE + 1];  // The odd pitch spreads a column over the banks.

void main() {
  const uint across = ceil_div(p.columns, TILE), down = ceil_div(p.rows, TILE);
  const uint batch = group_index() / (across * down);
  const uint outer = batch / p.batch_sizes[1], inner = batch % p.batch_sizes[1];
  if (outer >= p.batch_sizes[0]) return;
  const uint first_column = group_index() % across * TILE, first_row = group_index() / across % down * TILE;
  const uint along = thread_index() % TILE, line = thread_index() / TILE;

  const uint from = outer * p.source_batch_strides[0] + inner * p.source_batch_strides[1] + min(first_row + along, p.rows - 1);
  float loaded[TILE / LINES];
  UNROLL for (uint i = 0; i < TILE / LINES; ++i) {
    const uint column = min(first_column + i * LINES + line, p.columns - 1);
    loaded[i] = load1(p.source, IN_TYPE, from + column * p.source_column_stride);
  }
  UNROLL for (uint i = 0; i < TILE / LINES; ++i) tile[i * LINES + line][along] = loaded[i];
  barrier();

  if (first_column + along >= p.columns) return;
  const uint to = outer * p.destination_batch_strides[0] + inner * p.destination_batch_strides[1] + first_column + along;
  UNROLL for (uint i = 0; i < TILE / LINES; ++i) {
    const uint row = i * LINES + line;
    if (first_row + row < p.rows) store1(p.destination, OUT_TYPE, to + (first_row + row) * p.destination_row_stride, tile[along][row]);
  }
}
