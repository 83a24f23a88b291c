// Elementwise loops, and the epilogue of a product.

template <class Function>
HWY_NOINLINE void map_unary(const float* x, float* out, Index size, Function function) {
  for_each_vector(size,
                  [=](Index i, auto count) PUMICE_LAMBDA { store(function(load(x + i, count)), out + i, count); });
}

/// Calls `body` with `add`, `multiply`, `minimum` or `maximum` as a function of two vectors, and with its identity.
template <class Body>
HWY_INLINE auto with_monoid(ir::Op op, Body body) {
  // A comparison with NaN is false, so these pass on one in x, and test for one in y.
  const auto minimum = [](Vec x, Vec y)
                           PUMICE_LAMBDA { return hn::IfThenElse(hn::Or(hn::Lt(y, x), hn::IsNaN(y)), y, x); };
  const auto maximum = [](Vec x, Vec y)
                           PUMICE_LAMBDA { return hn::IfThenElse(hn::Or(hn::Gt(y, x), hn::IsNaN(y)), y, x); };
  switch (op) {
    case ir::Op::add: return body([](Vec x, Vec y) PUMICE_LAMBDA { return hn::Add(x, y); }, 0.0F);
    case ir::Op::multiply: return body([](Vec x, Vec y) PUMICE_LAMBDA { return hn::Mul(x, y); }, 1.0F);
    case ir::Op::minimum: return body(minimum, infinity);
    default: return body(maximum, -infinity);
  }
}

void unary(ir::Op op, float alpha, const float* x, float* out, Index size) {
  const auto map = [=](auto function) PUMICE_LAMBDA { map_unary(x, out, size, function); };
  const auto map_scalar = [=](float (*function)(float)) { std::transform(x, x + size, out, function); };
  switch (op) {
    case ir::Op::negate: return map([](Vec v) PUMICE_LAMBDA { return hn::Neg(v); });
    case ir::Op::abs: return map([](Vec v) PUMICE_LAMBDA { return hn::Abs(v); });
    case ir::Op::sqrt: return map([](Vec v) PUMICE_LAMBDA { return hn::Sqrt(v); });
    case ir::Op::exp: return map([](Vec v) PUMICE_LAMBDA { return exp(v); });
    case ir::Op::log: return map([](Vec v) PUMICE_LAMBDA { return log(v); });
    case ir::Op::tanh: return map([](Vec v) PUMICE_LAMBDA { return tanh(v); });
    case ir::Op::erf: return map([](Vec v) PUMICE_LAMBDA { return erf(v); });
#if PUMICE_X86 || PUMICE_NEON
    case ir::Op::floor: return map([](Vec v) PUMICE_LAMBDA { return hn::Floor(v); });
    case ir::Op::round: return map([](Vec v) PUMICE_LAMBDA { return hn::Round(v); });
    case ir::Op::sin: return map([](Vec v) PUMICE_LAMBDA { return sin(v); });
#else
    case ir::Op::sin: return map_scalar(sinf);
    case ir::Op::floor: return map_scalar(floorf);
    case ir::Op::round: return map_scalar(nearbyintf);
#endif
    case ir::Op::cos: return map_scalar(cosf);
    default: return with_activation(op, alpha, map);
  }
}

void binary(ir::Op op, const float* x, const float* y, float* out, Index size) {
  const auto map = [=](auto function, float /*identity*/ = 0) PUMICE_LAMBDA {
    for_each_vector(size, [=](Index i, auto count) PUMICE_LAMBDA {
      store(function(load(x + i, count), load(y + i, count)), out + i, count);
    });
  };
  const auto map_scalar = [=](float (*function)(float, float)) { std::transform(x, x + size, y, out, function); };
  switch (op) {
    case ir::Op::subtract: return map([](Vec a, Vec b) PUMICE_LAMBDA { return hn::Sub(a, b); });
    case ir::Op::divide: return map([](Vec a, Vec b) PUMICE_LAMBDA { return hn::Div(a, b); });
    case ir::Op::remainder: return map_scalar(fmodf);
    case ir::Op::power: return map_scalar(powf);
    default: return with_monoid(op, map);
  }
}

/// The job is a copy, so that no store can be thought to change it.
template <bool has_column_bias, bool has_residual, class Activation>
HWY_NOINLINE void finish_with(const Finish job, Activation activation) {
  const Vec scale = splat(job.scale);
  for (Index row = 0; row < job.rows; ++row) {
    const float* sums = job.sums + row * job.sums_row;
    const float* residual = has_residual ? job.residual + row * job.residual_row : nullptr;
    float* out = job.out + row * job.out_row;
    const Vec row_bias = splat(!has_column_bias && job.row_bias ? job.row_bias[row] : 0);
    for_each_vector(job.columns, [&](Index i, auto count) PUMICE_LAMBDA {
      const Vec bias = has_column_bias ? load(job.column_bias + i, count) : row_bias;
      const Vec result = activation(hn::MulAdd(load(sums + i, count), scale, bias));
      store(has_residual ? hn::Add(result, load(residual + i, count)) : result, out + i, count);
    });
  }
}

void finish(const Finish& job) {
  with_activation(job.activation, job.alpha, [&](auto activation) PUMICE_LAMBDA {
    if (job.column_bias) {
      return job.residual ? finish_with<true, true>(job, activation) : finish_with<true, false>(job, activation);
    }
    return job.residual ? finish_with<false, true>(job, activation) : finish_with<false, false>(job, activation);
  });
}

void ramp(const Ramp& ramp, const float* x, const float* factors, float* out, Index size) {
  const Vec scale = splat(ramp.scale), offset = splat(ramp.offset), low = splat(ramp.low), high = splat(ramp.high);
  const auto at = [=](Index i, auto count) PUMICE_LAMBDA {
    const Vec line = hn::Add(hn::Mul(load(x + i, count), scale), offset);
    // On x86 these two give their second operand unless the first is beyond it.
    if constexpr (is_x86) return hn::Min(high, hn::Max(low, line));
    const Vec floored = hn::IfThenElse(hn::Lt(line, low), low, line);
    return hn::IfThenElse(hn::Gt(floored, high), high, floored);
  };
  for_each_vector(size, [=](Index i, auto count) PUMICE_LAMBDA {
    store(factors ? hn::Mul(at(i, count), load(factors + i, count)) : at(i, count), out + i, count);
  });
}
