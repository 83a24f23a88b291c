// Transcendental functions to within about 2e-7. Every polynomial is a minimax fit over the range that it names.

/// Coefficients from the highest power down.
template <class... Rest>
HWY_INLINE Vec polynomial(Vec x, float first, Rest... rest) {
  Vec sum = splat(first);
  ((sum = hn::MulAdd(sum, x, splat(rest))), ...);
  return sum;
}

// Unlike Highway's Min and Max, these keep a NaN in x on every instruction set.
HWY_INLINE Vec at_least(Vec x, float limit) {
  return is_x86 ? hn::Max(splat(limit), x) : hn::IfThenElse(hn::Lt(x, splat(limit)), splat(limit), x);
}
HWY_INLINE Vec at_most(Vec x, float limit) {
  return is_x86 ? hn::Min(splat(limit), x) : hn::IfThenElse(hn::Gt(x, splat(limit)), splat(limit), x);
}

constexpr float log2_e = 1.44269502F;
// ln 2 in two parts, the first so short that its product with an exponent is exact.
constexpr float ln2_high = 0.693359375F, ln2_low = -2.12194440e-4F;
// Adding this rounds a small float to an integer n, and leaves n + 127 in the low bits.
constexpr float exponent_rounder = 0x1.8p23F + 127;

/// 2^n from n + exponent_rounder, for n in -126..127.
HWY_INLINE Vec power_of_two(Vec rounded) { return hn::BitCast(f32, hn::ShiftLeft<23>(hn::BitCast(i32, rounded))); }

/// exp(x) = 2^n (1 + excess)
struct Exponential {
  Vec rounded_n, excess;
};

HWY_INLINE Exponential split_exp(Vec x) {
  const Vec rounded = hn::MulAdd(x, splat(log2_e), splat(exponent_rounder));
  const Vec n = hn::Sub(rounded, splat(exponent_rounder));
  const Vec r = hn::NegMulAdd(n, splat(ln2_low), hn::NegMulAdd(n, splat(ln2_high), x));
  // (exp(r) - 1 - r) / r^2 for |r| <= ln 2 / 2
  const Vec curve = polynomial(r, 0.00139465521F, 0.00836664438F, 0.0416662805F, 0.16666542F, 0.5F);
  return {rounded, hn::MulAdd(hn::Mul(r, r), curve, r)};
}

/// For x <= 0. Results below 2e-35 are 0, which keeps slow subnormal numbers out of what follows.
HWY_INLINE Vec exp_of_negative(Vec x) {
  constexpr float limit = -80;
  const Exponential parts = split_exp(at_least(x, limit));
  const Vec scale = power_of_two(parts.rounded_n);
  return hn::IfThenZeroElse(hn::Lt(x, splat(limit)), hn::MulAdd(parts.excess, scale, scale));
}

/// exp(x) - 1 for x <= 0.
HWY_INLINE Vec expm1_of_negative(Vec x) {
  const Exponential parts = split_exp(at_least(x, -30));
  const Vec scale = power_of_two(parts.rounded_n);
  return hn::MulAdd(parts.excess, scale, hn::Sub(scale, splat(1)));
}

HWY_INLINE Vec exp(Vec x) {
  const Exponential parts = split_exp(at_most(at_least(x, -110), 90));
  // 2^n itself may lie outside the floats, so it is applied in two steps.
  const Vec shift = hn::CopySign(splat(32), x);
  const Vec first = power_of_two(hn::Sub(parts.rounded_n, shift));
  return hn::Mul(hn::MulAdd(parts.excess, first, first), power_of_two(hn::Add(shift, splat(exponent_rounder))));
}

HWY_INLINE Vec log(Vec x) {
  const auto tiny = hn::Lt(x, splat(0x1p-126F));
  const IntVec bits = hn::BitCast(i32, hn::IfThenElse(tiny, hn::Mul(x, splat(0x1p24F)), hn::Abs(x)));
  // x = 2^n m, with m between sqrt(1/2) and sqrt(2)
  const IntVec low = hn::BitCast(i32, splat(0.707106769F));
  const IntVec above = hn::Sub(hn::And(bits, hn::Set(i32, 0x7FFFFFFF)), low);
  const Vec m = hn::BitCast(f32, hn::Add(hn::And(above, hn::Set(i32, 0x007FFFFF)), low));
  const Vec n = hn::Sub(hn::ConvertTo(f32, hn::ShiftRight<23>(above)), hn::IfThenElseZero(tiny, splat(24)));
  // log m = 2 atanh s; the fit is of 2 atanh(s) / s in s^2, for |s| <= 0.172
  const Vec s = hn::Div(hn::Sub(m, splat(1)), hn::Add(m, splat(1)));
  const Vec ratio = polynomial(hn::Mul(s, s), 0.299295068F, 0.399746478F, 0.666668177F, 2.0F);
  const Vec ordinary = hn::MulAdd(n, splat(ln2_high), hn::MulAdd(s, ratio, hn::Mul(n, splat(ln2_low))));
  const Vec undefined = hn::IfThenElse(hn::Eq(x, splat(0)), splat(-infinity), splat(std::nanf("")));
  return hn::IfThenElse(hn::Gt(x, splat(0)), hn::IfThenElse(hn::Eq(x, splat(infinity)), x, ordinary), undefined);
}

HWY_INLINE Vec tanh(Vec x) {
  const Vec e = expm1_of_negative(hn::Mul(hn::Abs(x), splat(-2)));
  return hn::CopySign(hn::Div(e, hn::Add(e, splat(2))), x);
}

HWY_INLINE Vec sigmoid(Vec x) {
  const Vec e = exp_of_negative(hn::Neg(hn::Abs(x)));
  return hn::Div(hn::IfThenElse(hn::Gt(x, splat(0)), splat(1), e), hn::Add(e, splat(1)));
}

#if PUMICE_X86 || PUMICE_NEON  // These fuse the multiply-add, which the reduction needs.
/// Arguments past 10,000 are left to the C library.
HWY_INLINE Vec sin(Vec x) {
  constexpr float rounder = 0x1.8p23F, limit = 1e4F;
  // |x| = n pi + r, with pi in three parts. The lowest bit of `rounded` says whether n is odd.
  const Vec size = hn::Abs(x), rounded = hn::MulAdd(size, splat(0.318309873F), splat(rounder));
  const Vec n = hn::Sub(rounded, splat(rounder));
  Vec r = size;
  for (const float part : {3.14159274F, -8.74227766e-08F, -3.43024902e-15F}) r = hn::NegMulAdd(n, splat(part), r);
  // (sin(r) - r) / r^3 in r^2, for |r| <= 1.575
  const Vec square = hn::Mul(r, r);
  const Vec curve = polynomial(square, 2.60496813e-06F, -0.000198092544F, 0.00833306182F, -0.166666597F);
  const Vec sine = at_least(at_most(hn::MulAdd(hn::Mul(r, square), curve, r), 1), -1);
  const Vec sign = hn::Xor(hn::Xor(x, size), hn::BitCast(f32, hn::ShiftLeft<31>(hn::BitCast(i32, rounded))));
  if (hn::AllFalse(f32, hn::Gt(size, splat(limit)))) return hn::Xor(sine, sign);
  float arguments[lanes], results[lanes];
  store(x, arguments);
  store(hn::Xor(sine, sign), results);
  for (Index i = 0; i < lanes; ++i) {
    if (std::abs(arguments[i]) > limit) results[i] = sinf(arguments[i]);
  }
  return load(results);
}
#endif

/// The chance that a standard normal variable exceeds t >= 0. Past 6 it is below 1e-9.
constexpr float normal_tail_end = 6;
HWY_INLINE Vec normal_tail(Vec t) {
  // Its logarithm to base 2, for t in 0..6
  const Vec y = polynomial(t, 6.11610221e-06F, -3.245056e-05F, -0.000494803535F, 0.00750843249F, -0.052784808F,
                           -0.459120244F, -1.15111494F, -0.999999821F);
  const Vec rounded = hn::Add(y, splat(exponent_rounder));
  const Vec r = hn::Sub(y, hn::Sub(rounded, splat(exponent_rounder)));
  // 2^r for |r| <= 1/2
  const Vec mantissa = polynomial(r, 0.00132647238F, 0.00967151299F, 0.0555073358F, 0.240222424F, 0.693147004F, 1.0F);
  return hn::Mul(mantissa, power_of_two(rounded));
}

HWY_INLINE Vec gelu(Vec x) {
  const Vec t = hn::Min(hn::Abs(x), splat(normal_tail_end));
  return hn::NegMulAdd(t, normal_tail(t), at_least(x, 0));
}

HWY_INLINE Vec erf(Vec x) {
  // erf(x) / x in x^2, for |x| <= 1
  const Vec ratio = polynomial(hn::Mul(x, x), 7.8891193e-05F, -0.000802084105F, 0.00518953521F, -0.0268544443F,
                               0.112836003F, -0.37612626F, 1.12837911F);
  const Vec tail = normal_tail(hn::Min(hn::Mul(hn::Abs(x), splat(1.41421354F)), splat(normal_tail_end)));
  const Vec far = hn::CopySign(hn::NegMulAdd(tail, splat(2), splat(1)), x);
  return hn::IfThenElse(hn::Gt(hn::Abs(x), splat(1)), far, hn::Mul(x, ratio));
}

/// Calls `body` with the activation as a function of a vector.
template <class Body>
HWY_INLINE void with_activation(std::optional<ir::Op> op, float alpha, Body body) {
  switch (op.value_or(ir::Op::other)) {
    case ir::Op::relu: return body([](Vec x) PUMICE_LAMBDA { return at_least(x, 0); });
    case ir::Op::gelu: return body([](Vec x) PUMICE_LAMBDA { return gelu(x); });
    case ir::Op::sigmoid: return body([](Vec x) PUMICE_LAMBDA { return sigmoid(x); });
    case ir::Op::silu: return body([](Vec x) PUMICE_LAMBDA { return hn::Mul(x, sigmoid(x)); });
    case ir::Op::hard_swish:
      return body([](Vec x) PUMICE_LAMBDA {
        return hn::Mul(x, at_most(at_least(hn::Add(hn::Mul(x, splat(1.0F / 6)), splat(0.5F)), 0), 1));
      });
    case ir::Op::elu:
      return body([alpha](Vec x) PUMICE_LAMBDA {
        return hn::MulAdd(splat(alpha), expm1_of_negative(at_most(x, 0)), at_least(x, 0));
      });
    case ir::Op::leaky_relu:
      return body([alpha](Vec x)
                      PUMICE_LAMBDA { return hn::IfThenElse(hn::Gt(x, splat(0)), x, hn::Mul(x, splat(alpha))); });
    default: return body([](Vec x) PUMICE_LAMBDA { return x; });
  }
}
