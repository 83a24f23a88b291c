#version 460
#extension GL_GOOGLE_include_directive : require

// With n = (x - mean) / deviation and g = dy gain: dx = (g - mean(g) - n mean(g n)) / deviation.
// A team takes each row, and its later passes find the row in the cache.

#include "lib/common.glsl"
#include "lib/team.glsl"

layout(constant_id = 2) const uint X_TYPE = 0;
layout(constant_id = 3) const uint DY_TYPE = 0;
layout(constant_id = 4) const uint OUT_TYPE = 0;
layout(constant_id = 5) const uint TEAM = 32;
layout(constant_id = 6) const bool ALIGNED = false;  // Rows are whole, aligned vectors.
layout(constant_id = 7) const bool HAS_GAIN = false;

layout(push_constant) uniform Params {
  Pointer x;
  Pointer dy;
  Pointer gain;
  Pointer result;
  Pointer overflow;
  uint rows, columns, x_stride, dy_stride, result_stride;
  float epsilon;
} p;

uint row;

int left_at(uint column) { return ALIGNED ? 4 : int(p.columns - column); }
vec4 x_at(uint column) { return load_up_to4(p.x, X_TYPE, row * p.x_stride + column, left_at(column), ALIGNED); }
vec4 g_at(uint column) {
  const vec4 dy = load_up_to4(p.dy, DY_TYPE, row * p.dy_stride + column, left_at(column), ALIGNED);
  return HAS_GAIN ? dy * load_up_to4(p.gain, TYPE_F32, column, left_at(column), ALIGNED) : dy;
}

void main() {
  overflow_flag = p.overflow;
  row = group_index() * (THREADS / TEAM) + thread_index() / TEAM;
  const uint first = thread_index() % TEAM * 4;
  const uint end = row < p.rows ? p.columns : 0;

  float sum = 0;
  for (uint c = first; c < end; c += TEAM * 4) sum += dot(x_at(c), vec4(1));
  const float mean = team_sum(sum, TEAM) / p.columns;

  vec4 sums = vec4(0);
  for (uint c = first; c < end; c += TEAM * 4) {
    const vec4 d = mix(vec4(0), x_at(c) - mean, lessThan(ivec4(0, 1, 2, 3), ivec4(left_at(c)))), g = g_at(c);
    sums.xyz += vec3(dot(d, d), dot(g, vec4(1)), dot(g, d));
  }
  const vec4 means = team_sum(sums, TEAM) / p.columns;
  const float scale = inversesqrt(means.x + p.epsilon), slope = means.z * scale * scale;

  for (uint c = first; c < end; c += TEAM * 4) {
    store_up_to4(p.result, OUT_TYPE, row * p.result_stride + c, left_at(c), ALIGNED,
                 (g_at(c) - means.y - (x_at(c) - mean) * slope) * scale);
  }
}
