// What the products of few rows share. Their time is the latency of memory, so every load is issued before anything
// waits for one, and the weights before the kernel's turn in a relay.

#include "epilogue.glsl"

// The portable shader counts rows and columns one by one, and the KHR shader its columns in fragments.
layout(constant_id = 2) const uint ROWS = 1;
layout(constant_id = 3) const uint COLUMNS = 1;
layout(constant_id = 4) const uint TEAM = 32;   // The threads that share a row.
layout(constant_id = 5) const uint CELLS = 3;   // Of 8 elements, for each of them. TEAM * CELLS * 8 >= k.
layout(constant_id = 6) const uint A_TYPE = 0;
layout(constant_id = 7) const uint B_TYPE = 0;
layout(constant_id = 8) const uint OUT_TYPE = 0;
layout(constant_id = 9) const uint RESIDUAL_TYPE = 0;
layout(constant_id = 10) const uint NORMALIZED_TYPE = 0;
layout(constant_id = 11) const bool NORMALIZES = false;
layout(constant_id = 12) const bool HAS_GAIN = false;
layout(constant_id = 13) const uint EPSILON_BITS = 0;  // It does not fit among the parameters.
layout(constant_id = 14) const bool LOOPS = false;     // Teams go on to further columns, `column_step` apart.
layout(constant_id = 15) const uint FRAGMENT_M = 16;
layout(constant_id = 16) const uint FRAGMENT_N = 16;
layout(constant_id = 17) const uint FRAGMENT_K = 16;
layout(constant_id = 18) const bool HAS_SPARE_LANES = true;  // TEAM * CELLS * 8 > k.

layout(push_constant) uniform Params {
  Pointer a;
  Pointer b;
  Pointer result;
  Pointer bias;
  Pointer residual;
  Pointer norm_gain;
  Pointer norm_bias;
  Pointer normalized;
  Pointer b_scales;  // One a column, when b is i8.
  Pointer overflow;
  uint m, n, k;
  uint a_stride, b_stride, result_stride, residual_stride, normalized_stride;
  uint column_step;
  float scale;
  RELAY_PARAMS
} p;

#include "relay.glsl"

uint lane;  // In the team.

// Only the last cell can pass the end of a row.
bool has_cell(uint i) { return i + 1 < CELLS || !HAS_SPARE_LANES || (i * TEAM + lane) * 8 < p.k; }
uint k_of(uint i) { return has_cell(i) ? (i * TEAM + lane) * 8 : 0; }

vec8 gains[CELLS], biases[CELLS];

void load_gains() {
  UNROLL for (uint i = 0; i < CELLS; ++i) {
    gains[i] = HAS_GAIN ? load8(p.norm_gain, TYPE_F32, k_of(i)) : vec8(vec4(1), vec4(1));
    biases[i] = HAS_GAIN ? load8(p.norm_bias, TYPE_F32, k_of(i)) : vec8(vec4(0), vec4(0));
  }
}

// One entry of the result, with what its epilogue needs.
struct Result {
  bool exists;
  uint index, residual_index;
  float scale, bias;
};

Result load_result(bool is_mine, uint row, uint column) {
  Result result = Result(is_mine && row < p.m && column < p.n, row * p.result_stride + column,
                         row * p.residual_stride + column, p.scale, 0);
  if (result.exists && !is_null(p.bias)) result.bias = load1(p.bias, TYPE_F32, column);
  if (result.exists && B_TYPE == TYPE_I8) result.scale *= load1(p.b_scales, TYPE_F32, column);
  return result;
}

// Sets `is_waiting` if the residual is yet to be written.
float peek_residual(Result result, inout bool is_waiting) {
  if (!result.exists || is_null(p.residual)) return 0;
  if (!POLLS) return load1(p.residual, RESIDUAL_TYPE, result.residual_index);
  const uint bits = peek1(p.residual, result.residual_index);
  if (bits == UNWRITTEN) is_waiting = true;
  return unpackHalf2x16(bits).x;
}

float load_residual(Result result) {
  while (true) {
    bool is_waiting = false;
    const float residual = peek_residual(result, is_waiting);
    if (!is_waiting || !may_poll_again()) return residual;
  }
}

void store_result(Result result, float sum, float residual) {
  const float y = clamped(activated(sum * result.scale + result.bias) + residual);
  if (result.exists) store1(p.result, OUT_TYPE, result.index, y);
}
