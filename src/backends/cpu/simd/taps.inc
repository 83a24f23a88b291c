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

template <int taps, int stride>
HWY_NOINLINE void slide_with(const Sliding job) {
  constexpr int span = (sliding_cells - 1) * stride + taps;
  for (Index first = 0; first < job.cells; first += sliding_cells) {
    const Index left = job.left + first * stride, cells = job.cells - first;
    // One bit for each column that is not padding.
    const auto columns_before = [=](Index column) { return (1U << std::clamp<Index>(column - left, 0, span)) - 1; };
    const unsigned inside = columns_before(job.width) & ~columns_before(0);
    for_each_vector(job.channels, [&](Index c, auto count) PUMICE_LAMBDA {
      Vec sums[sliding_cells];
      HWY_UNROLL(7)
      for (int i = 0; i < sliding_cells; ++i) sums[i] = hn::Zero(f32);
      for (Index r = 0; r < job.rows; ++r) {
        Vec weights[taps];
        HWY_UNROLL(5)
        for (int t = 0; t < taps; ++t) weights[t] = load(job.w + (r * taps + t) * job.channels + c, count);
        const Index start = r * job.x_row + left * job.x_column + c;
        HWY_UNROLL(17)
        for (int j = 0; j < span; ++j) {
          // Were the padding skipped instead, GCC would load each column again for every tap.
          const Vec x = (inside >> j & 1) != 0 ? load(job.x + (start + j * job.x_column), count) : hn::Zero(f32);
          HWY_UNROLL(7)
          for (int i = 0; i < sliding_cells; ++i) {
            const int t = j - i * stride;
            if (t >= 0 && t < taps) sums[i] = hn::MulAdd(x, weights[t], sums[i]);
          }
        }
      }
      HWY_UNROLL(7)
      for (int i = 0; i < sliding_cells; ++i) {
        if (i < cells) store(sums[i], job.out + (first + i) * job.channels + c, count);
      }
    });
  }
}

void slide(const Sliding& job) {
  if (job.taps == 3) return job.stride == 1 ? slide_with<3, 1>(job) : slide_with<3, 2>(job);
  return job.stride == 1 ? slide_with<5, 1>(job) : slide_with<5, 2>(job);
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
