// Products too thin for a register tile: depthwise convolution, and attention for a few queries.

template <int cells, class T>
HWY_INLINE void depthwise_cells(const Depthwise& job, const T* x, Index cell) {
  const Index x_step = job.x_step, channels = job.channels;
  const auto sum_taps = [&](Index c, auto width, auto count) PUMICE_LAMBDA {
    constexpr int vectors = width();
    Vec sums[cells * vectors];
    HWY_UNROLL(8)
    for (int i = 0; i < cells * vectors; ++i) sums[i] = hn::Zero(f32);
    for (Index tap = 0; tap < job.taps; ++tap) {
      const float* weights = job.w + job.w_offsets[tap] + c;
      const T* source = x + (cell * x_step + job.x_offsets[tap] + c);
      HWY_UNROLL(4)
      for (int v = 0; v < vectors; ++v) {
        const Vec weight = load(weights + v * lanes, count);
        HWY_UNROLL(4)
        for (int i = 0; i < cells; ++i) {
          sums[v * cells + i] = hn::MulAdd(load(source + i * x_step + v * lanes, count), weight, sums[v * cells + i]);
        }
      }
    }
    HWY_UNROLL(8)
    for (int i = 0; i < cells * vectors; ++i) {
      store(sums[i], job.out + (cell + i % cells) * channels + c + i / cells * lanes, count);
    }
  };
  // Enough sums at once to hide the latency of an addition, and the loading of each tap's offsets.
  constexpr int widest = cells == 1 ? 4 : 2;
  Index done = 0;
  for (; done + widest * lanes <= channels; done += widest * lanes) {
    sum_taps(done, std::integral_constant<int, widest>(), Whole{});
  }
  for_each_vector(channels - done, [&](Index c, auto count) PUMICE_LAMBDA {
    sum_taps(done + c, std::integral_constant<int, 1>(), count);
  });
}

void depthwise(const Depthwise& job) {
  with_floats(job.x, job.dtype, [job](auto* x) PUMICE_LAMBDA {
    Index cell = 0;
    for (; cell + 4 <= job.cells; cell += 4) depthwise_cells<4>(job, x, cell);
    for (; cell < job.cells; ++cell) depthwise_cells<1>(job, x, cell);
  });
}

void dot_rows(const Rows& rows, const float* x, float* out) {
  with_floats(rows.base, rows.dtype, [=](auto* base) PUMICE_LAMBDA {
    for (Index r = 0; r < rows.count; ++r) {
      Vec sum = hn::Zero(f32);
      for_each_vector(rows.width, [&](Index i, auto count) PUMICE_LAMBDA {
        sum = hn::MulAdd(load(base + rows.offsets[r] + i, count), load(x + i, count), sum);
      });
      out[r] = sum_of(sum);
    }
  });
}

void mix_rows(const Rows& rows, const float* weights, float* out) {
  with_floats(rows.base, rows.dtype, [=](auto* base) PUMICE_LAMBDA {
    const auto mix = [=](Index start, auto width, auto count) PUMICE_LAMBDA {
      constexpr int vectors = width();
      Vec sums[vectors];
      HWY_UNROLL(4)
      for (int v = 0; v < vectors; ++v) sums[v] = load(out + start + v * lanes, count);
      for (Index r = 0; r < rows.count; ++r) {
        const auto* row = base + rows.offsets[r] + start;
        HWY_UNROLL(4)
        for (int v = 0; v < vectors; ++v)
          sums[v] = hn::MulAdd(splat(weights[r]), load(row + v * lanes, count), sums[v]);
      }
      HWY_UNROLL(4)
      for (int v = 0; v < vectors; ++v) store(sums[v], out + start + v * lanes, count);
    };
    Index done = 0;
    for (; done + 4 * lanes <= rows.width; done += 4 * lanes) mix(done, std::integral_constant<int, 4>(), Whole{});
    for_each_vector(rows.width - done,
                    [&](Index i, auto count) PUMICE_LAMBDA { mix(done + i, std::integral_constant<int, 1>(), count); });
  });
}
