#version 460
#extension GL_GOOGLE_include_directive : require

// Layer norm or softmax of each row, by a team. Later passes over a row find it in the cache.

#include "lib/common.glsl"
#include "lib/team.glsl"

layout(constant_id = 2) const bool SOFTMAX = false;
layout(constant_id = 3) const uint IN_TYPE = 0;
layout(constant_id = 4) const uint OUT_TYPE = 0;
layout(constant_id = 5) const uint TEAM = 32;
layout(constant_id = 6) const bool ALIGNED = false;  // Rows are whole, aligned vectors.
layout(constant_id = 7) const bool HAS_GAIN = false;

layout(push_constant) uniform Params {
  Pointer x;
  Pointer result;
  Pointer gain;
  Pointer bias;
  Pointer overflow;
  uint rows, columns, x_stride, result_stride;
  float epsilon;
} p;

uint row;

int left_at(uint column) { return ALIGNED ? 4 : int(p.columns - column); }
bvec4 present_at(uint column) { return lessThan(ivec4(0, 1, 2, 3), ivec4(left_at(column))); }
vec4 load_at(Pointer from, uint type, uint start, uint column) {
  return load_up_to4(from, type, start + column, left_at(column), ALIGNED);
}
vec4 x_at(uint column) { return load_at(p.x, IN_TYPE, row * p.x_stride, column); }

void main() {
  overflow_flag = p.overflow;
  row = group_index() * (THREADS / TEAM) + thread_index() / TEAM;
  const uint first = thread_index() % TEAM * 4;
  const uint end = row < p.rows ? p.columns : 0;

  // The centre is the row's maximum or its mean.
  vec4 partial = vec4(SOFTMAX ? -INFINITY : 0);
  for (uint c = first; c < end; c += TEAM * 4) {
    partial = SOFTMAX ? mix(partial, max(partial, x_at(c)), present_at(c)) : partial + x_at(c);
  }
  const float centre = SOFTMAX ? team_max(max(max(partial.x, partial.y), max(partial.z, partial.w)), TEAM)
                               : team_sum(dot(partial, vec4(1)), TEAM) / p.columns;

  partial = vec4(0);
  for (uint c = first; c < end; c += TEAM * 4) {
    const vec4 d = x_at(c) - centre;
    partial += mix(vec4(0), SOFTMAX ? exp(d) : d * d, present_at(c));
  }
  const float total = team_sum(dot(partial, vec4(1)), TEAM);
  const float scale = SOFTMAX ? 1 / total : inversesqrt(total / p.columns + p.epsilon);

  for (uint c = first; c < end; c += TEAM * 4) {
    const vec4 d = x_at(c) - centre;
    vec4 y = (SOFTMAX ? exp(d) : d) * scale;
    if (HAS_GAIN) y = y * load_at(p.gain, TYPE_F32, 0, c) + load_at(p.bias, TYPE_F32, 0, c);
    store_up_to4(p.result, OUT_TYPE, row * p.result_stride + c, left_at(c), ALIGNED, y);
  }
}
