#version 460
#extension GL_GOOGLE_include_directive : require

// A team holds up to 4 whole rows of `a` in registers, so it can normalise them first, and multiplies them by up to
// 4 columns. ROWS * COLUMNS <= TEAM.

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
    store_result(result, mine, residual);
    if (!goes_on) break;
    result = result_of_lane(first_row, block_column + team_column);
    residual = load_residual(result);
  }
  signal_consumer();
}
