// Float functions whose GLSL versions are imprecise, or undefined for some inputs.

#include "activation.glsl"

float with_sign_of(float magnitude, float x) {
  return uintBitsToFloat(floatBitsToUint(magnitude) | (floatBitsToUint(x) & 0x80000000u));
}

float exact_tanh(float x) {
  const float e = exp_minus_one(-2 * abs(x));  // Never overflows, as the built-in does on some drivers.
  return with_sign_of(abs(e / (2 + e)), x);
}

float exact_erf(float x) {
  const float s = x * x;
  const float series = 1.1283791671 * x * (1 + s * (-1.0 / 3 + s * (1.0 / 10 + s * (-1.0 / 42 + s * (1.0 / 216)))));
  return abs(x) < 0.35 ? series : with_sign_of(1 - 2 * normal_tail(abs(x) * 1.41421356), x);
}

// sin(x + quarters pi/2). The parts of pi/2 are short enough for their multiples to be exact up to 2^15.
float shifted_sine(float x, int quarters) {
  const float turns = roundEven(x * 0.63661977);
  precise float r = ((x - turns * 1.5703125) - turns * 4.825592041015625e-4) - turns * 1.2675907950567e-6;
  const float s = r * r;
  const int quadrant = int(mod(turns, 4)) + quarters;
  const float y = (quadrant & 1) == 0
                      ? r + r * s * (-1.0 / 6 + s * (1.0 / 120 + s * (-1.0 / 5040 + s * (1.0 / 362880))))
                      : 1 + s * (-1.0 / 2 + s * (1.0 / 24 + s * (-1.0 / 720 + s * (1.0 / 40320))));
  return (quadrant & 2) == 0 ? y : -y;
}

float exact_log(float x) {
  if (x < 0 || is_nan(x)) return NOT_A_NUMBER;
  if (x == 0) return -INFINITY;
  // Near 1 the built-in has only an absolute bound on its error.
  const float t = (x - 1) / (x + 1);
  const float s = t * t;
  return abs(t) < 0.1 ? 2 * t * (1 + s * (1.0 / 3 + s * (1.0 / 5 + s * (1.0 / 7)))) : log(x);
}

float exact_power(float x, float y) {
  if (y == 0 || x == 1) return 1;
  if (is_nan(x) || is_nan(y)) return NOT_A_NUMBER;
  const bool whole = floor(y) == y;
  if (whole && abs(y) <= 64) {  // By squaring, so that integer results are exact.
    float result = 1;
    for (uint rest = uint(abs(y)); rest > 0; rest /= 2, x *= x) result *= (rest & 1) != 0 ? x : 1;
    return y < 0 ? 1 / result : result;
  }
  if (x < 0 && !whole && x != -INFINITY) return NOT_A_NUMBER;
  const float magnitude = abs(x) == 1 ? 1 : exp(y * exact_log(abs(x)));
  return whole && fract(y / 2) == 0.5 ? with_sign_of(magnitude, x) : magnitude;
}

// Without `precise` a driver may take x - x to be 0, though it is NaN for an infinity or a NaN.
float exact_difference(float a, float b) {
  precise const float difference = a - b;
  return difference;
}

float upper_half(float x) { return uintBitsToFloat(floatBitsToUint(x) & 0xFFFFF000u); }

// The built-in may be 2.5 units off in the last place, which moves a floor or a rounding that follows. Products of
// halves are exact, so they give the remainder that corrects it, unless they would underflow.
float exact_quotient(float a, float b) {
  precise const float q = a / b, q1 = upper_half(q), q2 = q - q1, b1 = upper_half(b), b2 = b - b1;
  precise const float corrected = q + ((((a - q1 * b1) - q1 * b2) - q2 * b1) - q2 * b2) / b;
  return is_nan(corrected) || min(min(abs(a), abs(b)), abs(q)) < 1e-20 ? q : corrected;
}

// fmod by long division, in which every subtraction is exact.
float exact_remainder(float x, float y) {
  if (is_nan(x) || is_nan(y) || y == 0 || abs(x) == INFINITY) return NOT_A_NUMBER;
  precise float rest = abs(x);
  const int places = int(floatBitsToUint(rest) >> 23) - int(floatBitsToUint(abs(y)) >> 23);
  for (int place = places; place >= 0; --place) {
    const float multiple = uintBitsToFloat(floatBitsToUint(abs(y)) + (uint(place) << 23));
    if (rest >= multiple) rest -= multiple;
  }
  return with_sign_of(rest, x);
}

float float_op(uint op, float a, float b, float alpha) {
  if (is(op, OP_ADD)) return a + b;
  if (is(op, OP_SUBTRACT)) return exact_difference(a, b);
  if (is(op, OP_MULTIPLY)) return a * b;
  if (is(op, OP_DIVIDE)) return exact_quotient(a, b);
  if (is(op, OP_REMAINDER)) return exact_remainder(a, b);
  if (is(op, OP_POWER)) return exact_power(a, b);
  if (is(op, OP_MINIMUM)) return is_nan(a) || is_nan(b) ? NOT_A_NUMBER : min(a, b);
  if (is(op, OP_MAXIMUM)) return is_nan(a) || is_nan(b) ? NOT_A_NUMBER : max(a, b);
  if (is(op, OP_NEGATE)) return -a;
  if (is(op, OP_ABS)) return abs(a);
  if (is(op, OP_FLOOR)) return floor(a);
  if (is(op, OP_ROUND)) return roundEven(a);
  if (is(op, OP_SQRT)) return a < 0 ? NOT_A_NUMBER : sqrt(a);
  if (is(op, OP_EXP)) return exp(a);
  if (is(op, OP_LOG)) return exact_log(a);
  if (is(op, OP_SIN) || is(op, OP_COS)) return shifted_sine(a, is(op, OP_COS) ? 1 : 0);
  if (is(op, OP_TANH)) return exact_tanh(a);
  if (is(op, OP_ERF)) return exact_erf(a);
  return activate(op, a, alpha);
}
