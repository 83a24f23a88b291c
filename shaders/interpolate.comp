#version 460
#extension GL_GOOGLE_include_directive : require

// Resamples rows with one or two taps. A thread makes four adjacent outputs of several rows.

#include "lib/common.glsl"

layout(constant_id = 2) const uint MAPPING = 0;
layout(constant_id = 3) const uint IN_TYPE = 0;
layout(constant_id = 4) const uint OUT_TYPE = 0;
layout(constant_id = 5) const uint ROWS = 4;
layout(constant_id = 6) const bool ALIGNED = false;

layout(push_constant) uniform Params {
  Pointer x;
  Pointer result;
  uint rows, in_length, out_length, x_stride, result_stride;
  // Output j reads position origin + j step. Both are a whole number plus so many parts of `denominator`.
  int origin_whole;
  uint origin_parts, step_whole, step_parts, denominator;
  uint step_fraction;  // step_parts / denominator in 32 binary places, rounded down.
  float scale;         // PyTorch's in / out, for its nearest modes.
} p;

// Exact without 64-bit integers: the binary fraction gives the quotient to within two, and the remainder corrects it.
void exact_position(uint j, out int whole, out uint parts) {
  uint quotient, unused;
  umulExtended(j, p.step_fraction, quotient, unused);
  parts = j * p.step_parts + p.origin_parts - quotient * p.denominator;
  UNROLL for (uint i = 0; i < 2; ++i) {
    if (parts >= p.denominator) {
      parts -= p.denominator;
      ++quotient;
    }
  }
  whole = p.origin_whole + int(j * p.step_whole + quotient);
}

// a b - 1/2 rounded once, as PyTorch has it. fma() need not be fused, so the product's error is found from halves.
float product_less_half(float a, float b) {
  const vec2 high = uintBitsToFloat(floatBitsToUint(vec2(a, b)) & 0xFFFFF000u);
  precise const vec2 low = vec2(a, b) - high;
  precise const float product = a * b;
  precise const float error = (((high.x * high.y - product) + high.x * low.y) + low.x * high.y) + low.x * low.y;
  precise const float result = product < 8388608 ? (product - 0.5) + error : product + (error - 0.5);
  return result;
}

void main() {
  const uint blocks = ceil_div(p.out_length, 4);
  const uint index = group_index() * THREADS + thread_index();
  const uint first_row = index / blocks * ROWS, first = index % blocks * 4;
  if (first_row >= p.rows) return;
  const bool linear = MAPPING == MAPPING_LINEAR_ALIGNED || MAPPING == MAPPING_LINEAR_HALF_PIXEL;

  uvec4 left, right;
  vec4 weight = vec4(0);
  UNROLL for (uint i = 0; i < 4; ++i) {
    const uint j = min(first + i, p.out_length - 1);
    int whole;
    uint parts = 0;
    if (MAPPING == MAPPING_NEAREST || MAPPING == MAPPING_NEAREST_EXACT) {
      precise const float position = MAPPING == MAPPING_NEAREST ? j * p.scale : product_less_half(j + 0.5, p.scale) + 0.5;
      whole = int(position);
    } else {
      exact_position(j, whole, parts);
    }
    left[i] = min(uint(max(whole, 0)), p.in_length - 1);
    right[i] = whole < 0 || parts == 0 ? left[i] : min(left[i] + 1, p.in_length - 1);
    weight[i] = float(parts) / float(p.denominator);
  }

  vec4 results[ROWS];
  UNROLL for (uint r = 0; r < ROWS; ++r) {
    const uint start = min(first_row + r, p.rows - 1) * p.x_stride;
    UNROLL for (uint i = 0; i < 4; ++i) {
      const float a = load1(p.x, IN_TYPE, start + left[i]);
      const float b = linear ? load1(p.x, IN_TYPE, start + right[i]) : a;
      results[r][i] = !linear || left[i] == right[i] ? a : a * (1 - weight[i]) + b * weight[i];
    }
  }
  UNROLL for (uint r = 0; r < ROWS; ++r) {
    if (first_row + r >= p.rows) break;
    store_up_to4(p.result, OUT_TYPE, (first_row + r) * p.result_stride + first, int(p.out_length - first), ALIGNED, results[r]);
  }
}
