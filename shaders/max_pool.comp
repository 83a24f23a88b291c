#version 460
#extension GL_GOOGLE_include_directive : require

// A thread makes one entry of the result, or where CELLS, eight adjacent channels.

#include "lib/common.glsl"

layout(constant_id = 2) const uint KERNEL_H = 3;
layout(constant_id = 3) const uint KERNEL_W = 3;
layout(constant_id = 4) const uint TYPE = 0;
layout(constant_id = 5) const bool CELLS = false;

layout(push_constant) uniform Params {
  Pointer x;
  Pointer result;
  uint sizes[4];  // Of the result, with channels counted in cells.
  uint x_strides[4];
  uint result_strides[4];
  uint in_size[2];
  uint stride[2];
  uint padding[2];
  uint dilation[2];
} p;

vec4 larger_or_nan(vec4 a, vec4 b) {
  UNROLL for (uint i = 0; i < 4; ++i) a[i] = b[i] > a[i] || is_nan(b[i]) ? b[i] : a[i];
  return a;
}

void main() {
  uint index = group_index() * THREADS + thread_index();
  uvec4 at;
  UNROLL for (uint i = 0; i < 3; ++i) {
    const uint axis = CELLS ? (i == 0 ? 1 : 4 - i) : 3 - i;
    at[axis] = index % p.sizes[axis];
    index /= p.sizes[axis];
  }
  if (index >= p.sizes[0]) return;
  const uint channel = CELLS ? 8 * at[1] : at[1];

  vec8 largest = vec8(vec4(-INFINITY), vec4(-INFINITY));
  UNROLL for (uint tap = 0; tap < KERNEL_H * KERNEL_W; ++tap) {
    // Coordinates in the padding wrap around to large numbers.
    const uint y = at[2] * p.stride[0] + tap / KERNEL_W * p.dilation[0] - p.padding[0];
    const uint x = at[3] * p.stride[1] + tap % KERNEL_W * p.dilation[1] - p.padding[1];
    const uint from = index * p.x_strides[0] + channel * p.x_strides[1] + y * p.x_strides[2] + x * p.x_strides[3];
    vec8 values = largest;
    if (y < p.in_size[0] && x < p.in_size[1]) values = CELLS ? load8(p.x, TYPE, from) : vec8(load1(p.x, TYPE, from));
    largest = vec8(larger_or_nan(largest[0], values[0]), larger_or_nan(largest[1], values[1]));
  }
  const uint to = index * p.result_strides[0] + channel * p.result_strides[1] + at[2] * p.result_strides[2] + at[3] * p.result_strides[3];
  if (CELLS) {
    store8(p.result, TYPE, to, largest);
  } else {
    store1(p.result, TYPE, to, largest[0].x);
  }
}
