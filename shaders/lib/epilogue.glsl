// The constants of a plan::Epilogue: result = clamp(activation(scale * sum + bias) + residual, low, high).

#include "activation.glsl"

layout(constant_id = 102) const uint ACTIVATION = 0;
layout(constant_id = 103) const uint ALPHA_BITS = 0;
layout(constant_id = 104) const uint LOW_BITS = 0xFF800000u;
layout(constant_id = 105) const uint HIGH_BITS = 0x7F800000u;

const bool HAS_LOW = LOW_BITS != 0xFF800000u, HAS_HIGH = HIGH_BITS != 0x7F800000u;

float activated(float x) { return activate(ACTIVATION, x, uintBitsToFloat(ALPHA_BITS)); }

// By comparisons, which keep a NaN.
float clamped(float x) {
  if (HAS_LOW) x = x < uintBitsToFloat(LOW_BITS) ? uintBitsToFloat(LOW_BITS) : x;
  if (HAS_HIGH) x = x > uintBitsToFloat(HIGH_BITS) ? uintBitsToFloat(HIGH_BITS) : x;
  return x;
}

vec4 activated(vec4 x) { return vec4(activated(x.x), activated(x.y), activated(x.z), activated(x.w)); }
vec4 clamped(vec4 x) { return vec4(clamped(x.x), clamped(x.y), clamped(x.z), clamped(x.w)); }
vec8 activated(vec8 x) { return vec8(activated(x[0]), activated(x[1])); }
vec8 clamped(vec8 x) { return vec8(clamped(x[0]), clamped(x[1])); }
