// Loops that sum: folds, norms, softmax and cross-entropy.

/// Folds `term(start, count)` over the vectors of `size` elements, in four chains so that latency hides.
template <class Function, class Term>
HWY_INLINE Vec fold_vectors(Index size, float identity, Function function, Term term) {
  Vec a = splat(identity), b = a, c = a, d = a;
  Index done = 0;
  for (; done + 4 * lanes <= size; done += 4 * lanes) {
    a = function(a, term(done, Whole{}));
    b = function(b, term(done + lanes, Whole{}));
    c = function(c, term(done + 2 * lanes, Whole{}));
    d = function(d, term(done + 3 * lanes, Whole{}));
  }
  for_each_vector(size - done, [&](Index i, auto count)
                                   PUMICE_LAMBDA { a = function(a, keep(term(done + i, count), count, identity)); });
  return function(function(a, b), function(c, d));
}

template <class Term>
HWY_INLINE float sum_vectors(Index size, Term term) {
  return sum_of(fold_vectors(
      size, 0, [](Vec a, Vec b) PUMICE_LAMBDA { return hn::Add(a, b); }, term));
}

float fold(ir::Op op, const float* x, Index size) {
  return with_monoid(op, [=](auto function, float identity) PUMICE_LAMBDA {
    const auto term = [=](Index i, auto count) PUMICE_LAMBDA { return load(x + i, count); };
    float values[lanes];
    store(fold_vectors(size, identity, function, term), values);
    for (Index half = lanes / 2; half > 0; half /= 2) {
      for (Index i = 0; i < half; ++i) values[i] = hn::GetLane(function(splat(values[i]), splat(values[i + half])));
    }
    return values[0];
  });
}

void layer_norm(const float* x, const float* gain, const float* bias, float epsilon, float* out, Index size) {
  const auto elements = static_cast<float>(size);
  // Sums are taken about the first element, so that a large offset costs no precision.
  const Vec pivot = splat(x[0]);
  const auto shifted = [=](Index i, auto count) PUMICE_LAMBDA { return hn::Sub(load(x + i, count), pivot); };
  const Vec mean = splat(sum_vectors(size, shifted) / elements);
  const float squares = sum_vectors(size, [=](Index i, auto count) PUMICE_LAMBDA {
    const Vec centred = hn::Sub(shifted(i, count), mean);
    return hn::Mul(centred, centred);
  });
  const Vec scale = splat(1 / std::sqrt(squares / elements + epsilon));
  for_each_vector(size, [=](Index i, auto count) PUMICE_LAMBDA {
    const Vec plain = hn::Mul(hn::Sub(shifted(i, count), mean), scale);
    store(gain ? hn::MulAdd(plain, load(gain + i, count), load(bias + i, count)) : plain, out + i, count);
  });
}

/// With c = x - mean and g = dy gain: dx = (g - mean(g) - c mean(g c) / variance) / deviation.
void layer_norm_backward(const float* x, const float* dy, const float* gain, float epsilon, float* dx, Index size) {
  const auto mean_of = [=](auto term) PUMICE_LAMBDA { return sum_vectors(size, term) / static_cast<float>(size); };
  const Vec pivot = splat(x[0]);
  const auto shifted = [=](Index i, auto count) PUMICE_LAMBDA { return hn::Sub(load(x + i, count), pivot); };
  const Vec mean = splat(mean_of(shifted));
  const auto c = [=](Index i, auto count) PUMICE_LAMBDA { return hn::Sub(shifted(i, count), mean); };
  const auto g = [=](Index i, auto count) PUMICE_LAMBDA {
    return gain ? hn::Mul(load(dy + i, count), load(gain + i, count)) : load(dy + i, count);
  };
  const auto c_c = [=](Index i, auto count) PUMICE_LAMBDA { return hn::Mul(c(i, count), c(i, count)); };
  const auto g_c = [=](Index i, auto count) PUMICE_LAMBDA { return hn::Mul(g(i, count), c(i, count)); };
  const float variance = mean_of(c_c) + epsilon;
  const Vec offset = splat(mean_of(g)), slope = splat(mean_of(g_c) / variance), scale = splat(1 / std::sqrt(variance));
  for_each_vector(size, [=](Index i, auto count) PUMICE_LAMBDA {
    store(hn::Mul(hn::NegMulAdd(c(i, count), slope, hn::Sub(g(i, count), offset)), scale), dx + i, count);
  });
}

float exp_sum(const float* x, float largest, float* out, Index size) {
  // Short runs are added up in double, so that a vocabulary's worth of small terms is not lost beside a 1.
  constexpr Index run = 32 * lanes;
  double total = 0;
  for (Index start = 0; start < size; start += run) {
    Vec sum = hn::Zero(f32);
    for_each_vector(std::min(run, size - start), [&](Index i, auto count) PUMICE_LAMBDA {
      const Vec term = exp_of_negative(keep(hn::Sub(load(x + start + i, count), splat(largest)), count, -infinity));
      if (out) store(term, out + start + i, count);
      sum = hn::Add(sum, term);
    });
    total += sum_of(sum);
  }
  return static_cast<float>(total);
}

HWY_INLINE Vec column_max(const float* x, Index x_row, Index rows, Vec start) {
  Vec even = start, odd = start;
  for (Index r = 0; r < rows; r += 2) {
    even = hn::Max(even, load(x + r * x_row));
    odd = hn::Max(odd, load(x + std::min(r + 1, rows - 1) * x_row));
  }
  return hn::Max(even, odd);
}

void softmax_columns(float* x, Index x_row, Index rows, Index columns, const ColumnSoftmax& state) {
  for (Index c = 0; c < columns; c += lanes) {
    const Vec before = load(state.largest + c);
    const Vec largest = column_max(x + c, x_row, rows, before);
    Vec sum = hn::Zero(f32);
    for (Index r = 0; r < rows; ++r) {
      const Vec term = exp_of_negative(hn::Sub(load(x + r * x_row + c), largest));
      store(term, x + r * x_row + c);
      sum = hn::Add(sum, term);
    }
    const Vec rescale = exp_of_negative(hn::Sub(before, largest));
    store(largest, state.largest + c);
    store(rescale, state.rescale + c);
    store(hn::MulAdd(load(state.sum + c), rescale, sum), state.sum + c);
  }
}

void softmax_columns_backward(float* p, float* g, Index pitch, Index rows, Index columns, const float* sums,
                              float scale) {
  for (Index c = 0; c < columns; c += lanes) {
    const Vec inverse = hn::Div(splat(1), load(sums + c));
    Vec expected = hn::Zero(f32);
    for (Index i = c; i < rows * pitch; i += pitch) {
      const Vec probability = hn::Mul(load(p + i), inverse);
      store(probability, p + i);
      expected = hn::MulAdd(probability, load(g + i), expected);
    }
    for (Index i = c; i < rows * pitch; i += pitch) {
      store(hn::Mul(hn::Mul(load(p + i), splat(scale)), hn::Sub(load(g + i), expected)), g + i);
    }
  }
}

void scale_columns(float* x, Index x_row, Index rows, Index columns, const float* factors) {
  for (Index r = 0; r < rows; ++r, x += x_row) {
    for (Index c = 0; c < columns; c += lanes) store(hn::Mul(load(x + c), load(factors + c)), x + c);
  }
}

/// `EntropyTerms` in each lane.
struct EntropySums {
  Vec exp_d, t_d, t, d;
};

HWY_INLINE EntropySums no_entropy() { return {splat(0), splat(0), splat(0), splat(0)}; }

HWY_INLINE void add_entropy(EntropySums& sums, Vec d, Vec exp_d, Vec t) {
  sums.exp_d = hn::Add(sums.exp_d, exp_d);
  sums.t_d = hn::MulAdd(t, hn::IfThenZeroElse(hn::Eq(t, splat(0)), d), sums.t_d);
  sums.t = hn::Add(sums.t, t);
  sums.d = hn::Add(sums.d, d);
}

EntropyTerms entropy_terms(const float* logits, const float* targets, Index size) {
  const float largest = max_of(fold_vectors(
      size, lowest, [](Vec a, Vec b) PUMICE_LAMBDA { return hn::Max(a, b); },
      [=](Index i, auto count) PUMICE_LAMBDA { return load(logits + i, count); }));
  EntropySums sums = no_entropy();
  // The targets' sum must stay within `target_sum_tolerance`, so it is taken in short runs.
  constexpr Index run = 64 * lanes;
  Vec t = hn::Zero(f32);
  for (Index start = 0; start < size; start += run) {
    for_each_vector(std::min(run, size - start), [&](Index offset, auto count) PUMICE_LAMBDA {
      const Index i = start + offset;
      // The logits that come next arrive while these are worked on.
      hwy::Prefetch(logits + size + i);
      const Vec d = keep(hn::Sub(load(logits + i, count), splat(largest)), count, 0);
      add_entropy(sums, d, keep(exp_of_negative(d), count, 0), targets ? load(targets + i, count) : splat(0));
    });
    t = hn::Add(t, sums.t);
    sums.t = hn::Zero(f32);
  }
  return {largest, sum_of(sums.exp_d), sum_of(sums.t_d), sum_of(t), sum_of(sums.d)};
}

void entropy_columns(const float* logits, const float* targets, Index pitch, Index classes, Index columns,
                     float smoothing, float* out) {
  for (Index c = 0; c < columns; c += lanes) {
    const Vec largest = column_max(logits + c, pitch, classes, splat(lowest));
    EntropySums sums = no_entropy();
    for (Index r = 0; r < classes; ++r) {
      const Vec d = hn::Sub(load(logits + r * pitch + c), largest);
      add_entropy(sums, d, exp_of_negative(d), load(targets + r * pitch + c));
    }
    Vec loss = log(sums.exp_d);
    const Vec shortfall = hn::Sub(splat(1), sums.t);
    const Vec missing = hn::IfThenZeroElse(hn::Lt(hn::Abs(shortfall), splat(ops::target_sum_tolerance)), shortfall);
    const Vec targeted = hn::Sub(hn::Mul(largest, missing), sums.t_d);
    if (smoothing != 1) loss = hn::MulAdd(splat(1 - smoothing), targeted, loss);
    if (smoothing != 0) loss = hn::NegMulAdd(splat(smoothing / static_cast<float>(classes)), sums.d, loss);
    store(loss, out + c);
  }
}
