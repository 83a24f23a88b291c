#version 460
#extension GL_GOOGLE_include_directive : require

// A team holds up to 4 whole rows of `a` in registers, so it can normalise them first, and multiplies them by up to
// 4 columns. ROWS * COLUMNS <= TEAM. Built with DOTS, it multiplies i8 weights by integer dot products.

#ifdef DOTS
#extension GL_EXT_spirv_intrinsics : require
#endif
#include "lib/common.glsl"
#include "lib/matvec.glsl"
#include "lib/team.glsl"

vec8 a[ROWS * CELLS];
Packed8 b[COLUMNS * CELLS];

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

#ifdef DOTS
// OpSDot, of four signed bytes in each word.
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], id = 4450)
int dot_bytes(uint a, uint b, spirv_literal int format);

// Each cell of `a` as 15-bit integers times a scale: their high bytes in xy, and their low ones in zw.
uvec4 digits[ROWS * CELLS];
float digit_scales[ROWS * CELLS];

uint pack_bytes(ivec4 x) { return uint(x.x & 255 | (x.y & 255) << 8 | (x.z & 255) << 16 | x.w << 24); }

void prepare_cell(uint i) {
  const float largest = max(max(largest_magnitude(a[i][0]), largest_magnitude(a[i][1])), 1e-30);
  digit_scales[i] = is_nan(sum8(a[i])) || largest == INFINITY ? NOT_A_NUMBER : largest / 32000;
  UNROLL for (uint j = 0; j < 2; ++j) {
    const ivec4 whole = ivec4(roundEven(a[i][j] * (32000 / largest)));
    digits[i][j] = pack_bytes((whole + 128) >> 8);
    digits[i][2 + j] = pack_bytes(whole);
  }
}

float multiply_cell(uint i, Packed8 weights) {
  const uvec2 w = weights.low.xy;
  const int high = dot_bytes(digits[i].x, w.x, 0) + dot_bytes(digits[i].y, w.y, 0);
  return digit_scales[i] * float(256 * high + dot_bytes(digits[i].z, w.x, 0) + dot_bytes(digits[i].w, w.y, 0));
}
#else
void prepare_cell(uint i) {}
float multiply_cell(uint i, Packed8 weights) { return dot8(a[i], unpack8(weights, B_TYPE)); }
#endif

// Rows and columns past the end repeat the last one; their sums are never stored.
void load_weights(uint first_column) {
  UNROLL for (uint i = 0; i < COLUMNS * CELLS; ++i) {
    b[i] = load_packed8(p.b, B_TYPE, min(first_column + i / CELLS, p.n - 1) * p.b_stride + k_of(i % CELLS));
  }
}

// Each of a team's first lanes finishes one result.
Result result_of_lane(uint first_row, uint first_column) {
  return load_result(lane < ROWS * COLUMNS, first_row + lane / COLUMNS, first_column + lane % COLUMNS);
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
  Result result = result_of_lane(first_row, block_column + team_column);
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
    prepare_cell(i);
  }

  while (true) {
    vec4 sums[ROWS];
    UNROLL for (uint r = 0; r < ROWS; ++r) sums[r] = vec4(0);
    UNROLL for (uint i = 0; i < COLUMNS * CELLS; ++i) {
      UNROLL for (uint r = 0; r < ROWS; ++r) sums[r][i / CELLS] += has_cell(i % CELLS) ? multiply_cell(r * CELLS + i % CELLS, b[i]) : 0;
    }
    block_column += p.column_step;
    const bool goes_on = LOOPS && block_column < p.n;
    if (goes_on) load_weights(block_column + team_column);

    float mine = 0;
    UNROLL for (uint r = 0; r < ROWS; ++r) {
      const vec4 totals = team_sum(sums[r], TEAM);
      UNROLL for (uint c = 0; c < COLUMNS; ++c) mine = lane == r * COLUMNS + c ? totals[c] : mine;
    }
    store_result(result, mine, residual);
    if (!goes_on) break;
    result = result_of_lane(first_row, block_column + team_column);
    residual = load_residual(result);
  }
  signal_consumer();
}
