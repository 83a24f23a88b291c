// Rounding to f16, and noticing when that overflows.

layout(constant_id = 100) const bool WATCHES = false;
layout(constant_id = 101) const bool PACKS_TO_NEAREST = false;

const float F16_OVERFLOW = 65520;  // The least that rounds to infinity.

// Rounds to the nearest f16, ties to even, whichever way the device's own conversion rounds.
float rounded_to_f16(float x) {
  const uint bits = floatBitsToUint(x);
  const float normal = uintBitsToFloat((bits + 0xFFFu + ((bits >> 13) & 1u)) & ~0x1FFFu);
  const float subnormal = roundEven(x * 16777216) * (1.0 / 16777216);
  const float infinity = uintBitsToFloat((bits & 0x80000000u) | 0x7F800000u);
  return is_nan(x) ? x : abs(x) >= F16_OVERFLOW ? infinity : abs(x) < 1.0 / 16384 ? subnormal : normal;
}

uint pack_halves(vec2 x) {
#ifdef RELAY
  x = mix(x, vec2(NOT_A_NUMBER), bvec2(is_nan(x.x), is_nan(x.y)));  // Another NaN could pass for UNWRITTEN.
#endif
  return packHalf2x16(PACKS_TO_NEAREST ? x : vec2(rounded_to_f16(x.x), rounded_to_f16(x.y)));
}

// A shader that can overflow sets this from its parameters before it stores.
Pointer overflow_flag;

// Takes the largest magnitude among values about to be stored as f16. An infinity was one before the rounding.
void watch(float magnitude) {
  if (WATCHES && magnitude >= F16_OVERFLOW && magnitude < INFINITY) Words(overflow_flag).v[0] = 1;
}

float largest_magnitude(vec4 x) { return max(max(abs(x.x), abs(x.y)), max(abs(x.z), abs(x.w))); }
