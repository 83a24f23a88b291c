// Signed 64-bit arithmetic on pairs of words, low word first. For narrower dtypes the high word folds away.

uvec2 widened(int x) { return uvec2(x, x >> 31); }
bool is_negative(uvec2 a) { return int(a.y) < 0; }
bool unsigned_less(uvec2 a, uvec2 b) { return a.y != b.y ? a.y < b.y : a.x < b.x; }
bool integer_less(uvec2 a, uvec2 b) { return a.y != b.y ? int(a.y) < int(b.y) : a.x < b.x; }

uvec2 integer_sum(uvec2 a, uvec2 b) {
  uint carry;
  const uint low = uaddCarry(a.x, b.x, carry);
  return uvec2(low, a.y + b.y + carry);
}

uvec2 negated(uvec2 a) { return integer_sum(~a, uvec2(1, 0)); }
uvec2 magnitude_of(uvec2 a) { return is_negative(a) ? negated(a) : a; }

uvec2 integer_product(uvec2 a, uvec2 b) {
  uint high, low;
  umulExtended(a.x, b.x, high, low);
  return uvec2(low, high + a.x * b.y + a.y * b.x);
}

// The quotient in xy and the remainder in zw, both 0 for a divisor of 0.
uvec4 integer_division(uvec2 a, uvec2 b, uint type) {
  if (b == uvec2(0)) return uvec4(0);
  const uvec2 divisor = magnitude_of(b);
  uvec2 quotient = magnitude_of(a);
  uvec2 rest = uvec2(0);
  if (type != TYPE_I64) {
    rest.x = quotient.x % divisor.x;
    quotient.x /= divisor.x;
  } else {
    [[dont_unroll]] for (uint bit = 0; bit < 64; ++bit) {
      rest = rest << 1 | uvec2(quotient.y, rest.x) >> 31;
      quotient = quotient << 1 | uvec2(0, quotient.x >> 31);
      if (!unsigned_less(rest, divisor)) {
        rest = integer_sum(rest, negated(divisor));
        quotient.x |= 1;
      }
    }
  }
  return uvec4(is_negative(a) != is_negative(b) ? negated(quotient) : quotient, is_negative(a) ? negated(rest) : rest);
}

// The value that `type` keeps of a.
uvec2 wrapped(uvec2 a, uint type) {
  if (type == TYPE_I32) return widened(int(a.x));
  if (type == TYPE_I8) return widened(bitfieldExtract(int(a.x), 0, 8));
  if (type == TYPE_U8) return uvec2(a.x & 0xFFu, 0);
  if (type == TYPE_BOOLEAN) return uvec2(a != uvec2(0) ? 1 : 0, 0);
  return a;
}

uvec2 integer_op(uint op, uvec2 a, uvec2 b, uint type) {
  if (is(op, OP_ADD)) return integer_sum(a, b);
  if (is(op, OP_SUBTRACT)) return integer_sum(a, negated(b));
  if (is(op, OP_MULTIPLY)) return integer_product(a, b);
  if (is(op, OP_MINIMUM)) return integer_less(b, a) ? b : a;
  if (is(op, OP_MAXIMUM)) return integer_less(a, b) ? b : a;
  if (is(op, OP_NEGATE)) return negated(a);
  if (is(op, OP_ABS)) return magnitude_of(a);
  if (is(op, OP_DIVIDE)) return integer_division(a, b, type).xy;
  return is(op, OP_REMAINDER) ? integer_division(a, b, type).zw : a;
}

float integer_to_float(uvec2 a, uint type) {
  if (type != TYPE_I64) return float(int(a.x));
  const uvec2 m = magnitude_of(a);
  // The top 32 bits, with a last one that stands for all below, round as the whole number does.
  const int shift = findMSB(m.y) + 1;
  const uint top = shift == 0 ? m.x : shift == 32 ? m.y | uint(m.x != 0) : m.y << (32 - shift) | m.x >> shift | uint(m.x << (32 - shift) != 0);
  const float result = ldexp(float(top), shift);
  return is_negative(a) ? -result : result;
}

// Truncates, and saturates at the ends of i32, or of i64 for i64. NaN gives 0.
uvec2 float_to_integer(float x, uint type) {
  if (is_nan(x)) return uvec2(0);
  if (type != TYPE_I64) return widened(x >= 2147483648.0 ? 0x7FFFFFFF : int(max(x, -2147483648.0)));
  if (abs(x) >= 9223372036854775808.0) return x > 0 ? uvec2(~0u, 0x7FFFFFFFu) : uvec2(0, 0x80000000u);
  const float high = floor(abs(x) * (1.0 / 4294967296.0));
  const uvec2 m = uvec2(abs(x) - high * 4294967296.0, high);
  return x < 0 ? negated(m) : m;
}
