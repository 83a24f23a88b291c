// What the tiled products share: result = epilogue(a times b transposed). For a convolution, the rows of `a` are its
// windows, the batch is its groups (but see RESIDENT), and a Table says where the windows lie.

#include "epilogue.glsl"

layout(constant_id = 2) const uint TILE_M = 64;
layout(constant_id = 3) const uint TILE_N = 64;
layout(constant_id = 4) const uint TILE_K = 16;
layout(constant_id = 5) const uint A_TYPE = 0;
layout(constant_id = 6) const uint B_TYPE = 0;
layout(constant_id = 7) const uint OUT_TYPE = 0;
layout(constant_id = 8) const uint RESIDUAL_TYPE = 0;
layout(constant_id = 9) const uint A_FORM = 0;  // An OperandForm.
layout(constant_id = 10) const uint B_FORM = 0;
layout(constant_id = 11) const bool A_ALIGNED = false;  // Cells of 8 elements start on multiples of 8.
layout(constant_id = 12) const bool B_ALIGNED = false;
// So do those of the result, residual and bias, and n is one. With PHASES: the planes of the result, which has no residual.
layout(constant_id = 13) const bool OUT_ALIGNED = false;
// 1 if loads may pass the end of K or, on the NV tier, of M or N. It is also that tier's clamp mode, which must be a
// specialisation constant itself.
layout(constant_id = 14) const uint RAGGED = 1;
layout(constant_id = 15) const bool PARTIAL_CELLS = false;  // An operand may end within a cell.
layout(constant_id = 16) const bool HAS_BIAS = false;
layout(constant_id = 17) const bool HAS_RESIDUAL = false;
layout(constant_id = 18) const uint STAGES = 1;    // Each tier says what it means.
layout(constant_id = 19) const uint SHARE_M = 32;  // A subgroup's part of the tile, or on the portable tier a thread's.
layout(constant_id = 20) const uint SHARE_N = 32;
layout(constant_id = 21) const uint FRAGMENT_M = 16;
layout(constant_id = 22) const uint FRAGMENT_N = 16;
layout(constant_id = 23) const uint FRAGMENT_K = 16;
// A convolution's. Its input is first multiplied by the slope where it is negative.
layout(constant_id = 24) const uint SLOPE_BITS = 0x3F800000u;
// 0 if the result is a matrix. Otherwise it has the Table's strides, and column o * PHASES + phase of cell (n, y, x)
// goes to [n, o, y, x * PHASES + phase - crop].
layout(constant_id = 25) const uint PHASES = 0;
layout(constant_id = 26) const uint AHEAD = 1;  // The tiles of K that are being loaded: 1, or on the KHR tier 2.
// On the KHR tier, the channels of a 1-D convolution whose input is staged once for all of its taps; or 0. Each signal
// is then an entry of the batch.
layout(constant_id = 27) const uint RESIDENT = 0;

layout(buffer_reference, buffer_reference_align = 16) readonly buffer Table {
  uint x_strides[4];
  uint in_size[2];
  uint cells[2];
  uint stride[2];
  uint padding[2];
  uint dilation[2];
  uint radices[2];  // Of the two lower digits of K.
  float reciprocals[2];
  uint kernel_width;
  uint out_width, crop;
  uint result_strides[4];
  uint residual_strides[4];
};

layout(push_constant) uniform Params {
  Pointer a;
  Pointer b;
  Pointer result;
  Pointer bias;
  Pointer residual;
  Pointer table;
  Pointer overflow;
  uint m, n, k;
  uint a_stride, b_stride, result_stride, residual_stride;
  uint batch_sizes[2];
  uint a_batch[2];
  uint b_batch[2];
  uint result_batch[2];
  uint residual_batch[2];
  float scale;
} p;

struct Tile {
  uint batch, row, column;
  uint first_k, end_k;
  uint a, b, result, bias, residual;  // Where the batch entry starts in each.
};
Tile tile;

// False for a workgroup past the last tile. Neighbouring workgroups share rows of a, the larger operand.
// The z axis of the launch splits K, and each part has a result of its own.
bool find_tile() {
  overflow_flag = p.overflow;
  const uint across = ceil_div(p.n, TILE_N), down = ceil_div(p.m, TILE_M);
  const uint line = group_index() / across, part = gl_WorkGroupID.z;
  // Nothing is loaded until these divisions are done, and most products need none of them.
  uint batch = 0, outer = 0, depth = p.k;
  if (line >= down) batch = line / down, outer = batch / p.batch_sizes[1];
  if (gl_NumWorkGroups.z > 1) depth = ceil_div(p.k, gl_NumWorkGroups.z * TILE_K) * TILE_K;
  const uint inner = batch - outer * p.batch_sizes[1];
  tile = Tile(batch, (line - batch * down) * TILE_M, (group_index() - line * across) * TILE_N,
              part * depth, min((part + 1) * depth, p.k),
              outer * p.a_batch[0] + inner * p.a_batch[1], outer * p.b_batch[0] + inner * p.b_batch[1],
              (part * p.batch_sizes[0] + outer) * p.result_batch[0] + inner * p.result_batch[1],
              A_FORM >= FORM_WINDOWS && RESIDENT == 0 ? batch * p.n / max(PHASES, 1) : 0,
              outer * p.residual_batch[0] + inner * p.residual_batch[1]);
  return outer < p.batch_sizes[0];
}

// The (n, y, x) of a convolution's row.
uvec3 cell_of(uint row) {
  Table t = Table(p.table);
  const uint line = row / t.cells[1], image = line / t.cells[0];
  return uvec3(image, line - image * t.cells[0], row - line * t.cells[1]);
}

uint offset_of(uint strides[4], uvec3 cell, uint channel) {
  return cell.x * strides[0] + channel * strides[1] + cell.y * strides[2] + cell.z * strides[3];
}

// Where a sum goes by the Table's strides, and those of the next channels at the same place.
struct Scatter {
  bool exists;
  uint channel, result, residual, result_step, residual_step;
};

Scatter start_scatter(uint row, uint column) {
  Table t = Table(p.table);
  row += tile.row;
  column += tile.column;
  const uint channel = column / max(PHASES, 1);
  uvec3 cell = cell_of(row);
  cell.z = cell.z * PHASES + column % max(PHASES, 1) - t.crop;
  return Scatter(row < p.m && cell.z < t.out_width, channel, tile.result + offset_of(t.result_strides, cell, channel),
                 tile.residual + offset_of(t.residual_strides, cell, channel), t.result_strides[1], t.residual_strides[1]);
}

// Applies the epilogue to the sum that is `step` channels on, and stores it.
void scatter(Scatter to, uint step, float sum) {
  if (!to.exists || (to.channel + step) * PHASES >= p.n) return;
  sum = activated(sum * p.scale + (HAS_BIAS ? load1(p.bias, TYPE_F32, tile.bias + to.channel + step) : 0));
  if (HAS_RESIDUAL) sum += load1(p.residual, RESIDUAL_TYPE, to.residual + step * to.residual_step);
  store1(p.result, OUT_TYPE, to.result + step * to.result_step, clamped(sum));
}

// Applies the epilogue to four adjacent sums, at a place within the tile, and stores those that exist.
void finish4(uint row, uint column, vec4 sums) {
  if (PHASES > 0) {
    for (uint i = 0; i < 4; ++i, sums = sums.yzwx) scatter(start_scatter(row, column + i), 0, sums.x);
    return;
  }
  row += tile.row;
  column += tile.column;
  if (row >= p.m || column >= p.n) return;
  const int count = OUT_ALIGNED ? 4 : int(p.n - column);
  sums *= p.scale;
  if (HAS_BIAS) sums += load_up_to4(p.bias, TYPE_F32, tile.bias + column, count, OUT_ALIGNED);
  sums = activated(sums);
  if (HAS_RESIDUAL) {
    sums += load_up_to4(p.residual, RESIDUAL_TYPE, tile.residual + row * p.residual_stride + column, count, OUT_ALIGNED);
  }
  store_up_to4(p.result, OUT_TYPE, tile.result + row * p.result_stride + column, count, OUT_ALIGNED, clamped(sums));
}
