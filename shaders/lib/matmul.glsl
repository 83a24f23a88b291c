// What the three tiers of tiled matmul share: result = epilogue(a times b transposed).

#include "activation.glsl"

layout(constant_id = 2) const uint TILE_M = 64;
layout(constant_id = 3) const uint TILE_N = 64;
layout(constant_id = 4) const uint TILE_K = 16;
layout(constant_id = 5) const uint A_TYPE = 0;
layout(constant_id = 6) const uint B_TYPE = 0;
layout(constant_id = 7) const uint OUT_TYPE = 0;
layout(constant_id = 8) const uint RESIDUAL_TYPE = 0;
layout(constant_id = 9) const uint ACTIVATION = 0;
layout(constant_id = 10) const bool IN_ALIGNED = false;   // Rows of a and b start on multiples of 8 elements.
layout(constant_id = 11) const bool OUT_ALIGNED = false;  // So do those of the result, the residual and the bias, and n is one.
// 1 if loads may pass the end of K or, on the NV tier, of M or N. It is also that tier's clamp mode, which must be a
// specialisation constant itself.
layout(constant_id = 12) const uint RAGGED = 1;
layout(constant_id = 13) const bool HAS_BIAS = false;
layout(constant_id = 14) const bool HAS_RESIDUAL = false;
layout(constant_id = 15) const uint STAGES = 1;  // Each tier says what it means.
// The KHR tier alone: the device's fragment, and a subgroup's share of the tile.
layout(constant_id = 16) const uint FRAGMENT_M = 16;
layout(constant_id = 17) const uint FRAGMENT_N = 16;
layout(constant_id = 18) const uint FRAGMENT_K = 16;
layout(constant_id = 19) const uint SHARE_M = 32;
layout(constant_id = 20) const uint SHARE_N = 32;

layout(push_constant) uniform Params {
  Pointer a;
  Pointer b;
  Pointer result;
  Pointer bias;
  Pointer residual;
  Pointer overflow;
  uint m, n, k;
  uint a_stride, b_stride, result_stride, residual_stride;
  uint batch_sizes[2];
  uint a_batch[2];
  uint b_batch[2];
  uint result_batch[2];
  uint residual_batch[2];
  float scale, alpha;
} p;

struct Tile {
  uint row, column;
  uint a, b, result, residual;  // Where the batch entry starts in each.
};

// False for a workgroup past the last tile. Neighbouring workgroups share rows of a, the larger operand.
bool find_tile(out Tile tile) {
  overflow_flag = p.overflow;
  const uint across = ceil_div(p.n, TILE_N), down = ceil_div(p.m, TILE_M);
  const uint batch = group_index() / (across * down);
  const uint outer = batch / p.batch_sizes[1], inner = batch % p.batch_sizes[1];
  tile = Tile(group_index() / across % down * TILE_M, group_index() % across * TILE_N,
              outer * p.a_batch[0] + inner * p.a_batch[1], outer * p.b_batch[0] + inner * p.b_batch[1],
              outer * p.result_batch[0] + inner * p.result_batch[1],
              outer * p.residual_batch[0] + inner * p.residual_batch[1]);
  return outer < p.batch_sizes[0];
}

// Applies the epilogue to four adjacent sums, at a place within the tile, and stores those that exist.
void finish4(Tile tile, uint row, uint column, vec4 sums) {
  row += tile.row;
  column += tile.column;
  if (row >= p.m || column >= p.n) return;
  const int count = OUT_ALIGNED ? 4 : int(p.n - column);
  sums *= p.scale;
  if (HAS_BIAS) sums += load_up_to4(p.bias, TYPE_F32, column, count, OUT_ALIGNED);
  sums = activate(ACTIVATION, sums, p.alpha);
  if (HAS_RESIDUAL) {
    sums += load_up_to4(p.residual, RESIDUAL_TYPE, tile.residual + row * p.residual_stride + column, count, OUT_ALIGNED);
  }
  store_up_to4(p.result, OUT_TYPE, tile.result + row * p.result_stride + column, count, OUT_ALIGNED, sums);
}
