#version 460
#extension GL_GOOGLE_include_directive : require

// A matmul of a few rows, whose time is the latency of memory. A team holds whole rows of `a` in registers, so it can
// normalise them first, and every load is issued before anything waits for one.

#include "lib/common.glsl"
#include "lib/activation.glsl"
#include "lib/team.glsl"

layout(constant_id = 2) const uint ROWS = 1;     // At most 4.
layout(constant_id = 3) const uint COLUMNS = 1;  // For each team, at most 4. ROWS * COLUMNS <= TEAM.
layout(constant_id = 4) const uint TEAM = 32;
layout(constant_id = 5) const uint CELLS = 3;  // Of 8 elements, for each thread. TEAM * CELLS * 8 >= k.
layout(constant_id = 6) const uint A_TYPE = 0;
layout(constant_id = 7) const uint B_TYPE = 0;
layout(constant_id = 8) const uint OUT_TYPE = 0;
layout(constant_id = 9) const uint RESIDUAL_TYPE = 0;
layout(constant_id = 10) const uint NORMALIZED_TYPE = 0;
layout(constant_id = 11) const uint ACTIVATION = 0;
layout(constant_id = 12) const bool NORMALIZES = false;
layout(constant_id = 13) const bool HAS_GAIN = false;
layout(constant_id = 14) const bool LOOPS = false;  // Teams go on to further columns, `column_step` apart.
layout(constant_id = 15) const uint ALPHA_BITS = 0;  // These two floats do not fit among the parameters.
layout(constant_id = 16) const uint EPSILON_BITS = 0;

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

#include "lib/relay.glsl"

uint lane;
vec8 a[ROWS * CELLS];

// Only the last cell can pass the end of a row.
bool has_cell(uint s) { return s + 1 < CELLS || (s * TEAM + lane) * 8 < p.k; }
uint k_of(uint s) { return s + 1 < CELLS ? (s * TEAM + lane) * 8 : min((s * TEAM + lane) * 8, p.k - 8); }

vec8 gains[CELLS], biases[CELLS];

void load_gains() {
  UNROLL for (uint s = 0; s < CELLS; ++s) {
    gains[s] = HAS_GAIN ? load8(p.norm_gain, TYPE_F32, k_of(s)) : vec8(vec4(1), vec4(1));
    biases[s] = HAS_GAIN ? load8(p.norm_bias, TYPE_F32, k_of(s)) : vec8(vec4(0), vec4(0));
  }
}

void normalize_rows() {
  vec4 sums = vec4(0);
  UNROLL for (uint i = 0; i < ROWS * CELLS; ++i) sums[i / CELLS] += has_cell(i % CELLS) ? sum8(a[i]) : 0;
  const vec4 means = team_sum(sums, TEAM) / p.k;
  sums = vec4(0);
  UNROLL for (uint i = 0; i < ROWS * CELLS; ++i) {
    a[i] -= means[i / CELLS];
    sums[i / CELLS] += has_cell(i % CELLS) ? dot8(a[i], a[i]) : 0;
  }
  const vec4 scales = inversesqrt(team_sum(sums, TEAM) / p.k + uintBitsToFloat(EPSILON_BITS));
  UNROLL for (uint i = 0; i < ROWS * CELLS; ++i) a[i] = times8(a[i] * scales[i / CELLS], gains[i % CELLS]) + biases[i % CELLS];
}

Packed8 b[COLUMNS * CELLS];

// Rows and columns past the end repeat the last one; their sums are never stored.
void load_weights(uint first_column) {
  UNROLL for (uint i = 0; i < COLUMNS * CELLS; ++i) {
    b[i] = load_packed8(p.b, B_TYPE, min(first_column + i / CELLS, p.n - 1) * p.b_stride + k_of(i % CELLS));
  }
}

// Each of a team's first lanes finishes one result.
struct Result {
  bool exists;
  uint index, residual_index;
  float scale, bias;
};

Result load_result(uint first_row, uint first_column) {
  const uint row = first_row + lane / COLUMNS, column = first_column + lane % COLUMNS;
  Result result = Result(lane < ROWS * COLUMNS && row < p.m && column < p.n, row * p.result_stride + column,
                         row * p.residual_stride + column, p.scale, 0);
  if (result.exists && !is_null(p.bias)) result.bias = load1(p.bias, TYPE_F32, column);
  if (result.exists && B_TYPE == TYPE_I8) result.scale *= load1(p.b_scales, TYPE_F32, column);
  return result;
}

float load_residual(Result result) {
  return result.exists && !is_null(p.residual) ? load1(p.residual, RESIDUAL_TYPE, result.residual_index) : 0;
}

void main() {
  overflow_flag = p.overflow;
  lane = thread_index() % TEAM;
  const uint row_groups = ceil_div(p.m, ROWS);
  const uint block = row_groups == 1 ? group_index() : group_index() / row_groups;
  const uint first_row = (group_index() - block * row_groups) * ROWS;
  const uint team_column = thread_index() / TEAM * COLUMNS;
  uint block_column = block * (THREADS / TEAM) * COLUMNS;
  const bool stores_normalized = NORMALIZES && block_column + team_column == 0 && !is_null(p.normalized);

  load_weights(block_column + team_column);
  Result result = load_result(first_row, block_column + team_column);
  if (NORMALIZES) load_gains();
  wait_for_producer();

  UNROLL for (uint i = 0; i < ROWS * CELLS; ++i) {
    a[i] = load8(p.a, A_TYPE, min(first_row + i / CELLS, p.m - 1) * p.a_stride + k_of(i % CELLS));
  }
  float residual = load_residual(result);
  if (NORMALIZES) normalize_rows();
  UNROLL for (uint i = 0; i < ROWS * CELLS; ++i) {
    if (stores_normalized && first_row + i / CELLS < p.m && has_cell(i % CELLS)) {
      store8(p.normalized, NORMALIZED_TYPE, (first_row + i / CELLS) * p.normalized_stride + k_of(i % CELLS), a[i]);
    }
  }

  while (true) {
    vec4 sums[ROWS];
    UNROLL for (uint r = 0; r < ROWS; ++r) sums[r] = vec4(0);
    UNROLL for (uint i = 0; i < COLUMNS * CELLS; ++i) {
      const vec8 weights = unpack8(b[i], B_TYPE);
      UNROLL for (uint r = 0; r < ROWS; ++r) sums[r][i / CELLS] += has_cell(i % CELLS) ? dot8(a[r * CELLS + i % CELLS], weights) : 0;
    }
    block_column += p.column_step;
    const bool goes_on = LOOPS && block_column < p.n;
    if (goes_on) load_weights(block_column + team_column);

    float mine = 0;
    UNROLL for (uint r = 0; r < ROWS; ++r) {
      const vec4 totals = team_sum(sums[r], TEAM);
      UNROLL for (uint c = 0; c < COLUMNS; ++c) mine = lane == r * COLUMNS + c ? totals[c] : mine;
    }
    const float y = activate(ACTIVATION, mine * result.scale + result.bias, uintBitsToFloat(ALPHA_BITS)) + residual;
    if (result.exists) store1(p.result, OUT_TYPE, result.index, y);
    if (!goes_on) break;
    result = load_result(first_row, block_column + team_column);
    residual = load_residual(result);
  }
  signal_consumer();
}
