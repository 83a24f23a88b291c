// The register tile of the matrix product.

enum class Source { floats, halves, listed };

/// How far ahead packed f16 weights are requested, in elements. They stream from main memory.
constexpr Index weight_lookahead = 512;
/// The same for a widened block, which AVX-512 draws from the second-level cache at 21 bytes a cycle.
constexpr Index cache_lookahead = 8 * panel;

HWY_INLINE void request_tile(const std::array<Upcoming, 2>& upcoming, Index row, int rows, Index column,
                             Index columns = panel) {
  for (const Upcoming& matrix : upcoming) {
    if (!matrix.data) continue;
    for (int r = 0; r < rows; ++r) {
      HWY_UNROLL(4)
      for (Index c = 0; c < columns; c += 16) hwy::Prefetch(matrix.data + (row + r) * matrix.row + column + c);
    }
  }
}

template <int rows, int vectors, Source source>
HWY_NOINLINE void multiply_tile(const Product& job, Index row, Index column) {
  using T = std::conditional_t<source == Source::halves, Half, float>;
  const Index a_row = job.a_row, a_step = job.a_step, b_step = job.b_step, b_panel = job.b_panel, c_row = job.c_row;
  const float* a = job.a + row * a_row;
  const T* b = static_cast<const T*>(job.b) + column / panel * b_panel;
  float* c = job.c + row * c_row + column;

  request_tile(job.upcoming, row, rows, column, std::min(panel, vectors * lanes));
  Vec sums[rows * vectors];
  HWY_UNROLL(24)
  for (int i = 0; i < rows * vectors; ++i) {
    sums[i] = job.accumulate ? load(c + i / vectors * c_row + i % vectors * lanes) : hn::Zero(f32);
  }
  const Index depth = job.depth;
  HWY_UNROLL(2)
  for (Index k = 0; k < depth; ++k, a += a_step) {
    const T* line = b + (source == Source::listed ? job.b_row_offsets[k] : k * b_step);
    Vec weights[vectors];
    HWY_UNROLL(8)
    for (int v = 0; v < vectors; ++v) {
      const T* at = line + v / panel_vectors * b_panel + v % panel_vectors * lanes;
      if (source == Source::halves && v % panel_vectors * lanes % 32 == 0) hwy::Prefetch(at + weight_lookahead);
      if (source == Source::floats && lanes == 16) hwy::Prefetch(at + cache_lookahead);
      weights[v] = load(at);
    }
    HWY_UNROLL(6)
    for (int r = 0; r < rows; ++r) {
      const Vec factor = splat(a[r * a_row]);
      HWY_UNROLL(8)
      for (int v = 0; v < vectors; ++v) sums[r * vectors + v] = hn::MulAdd(factor, weights[v], sums[r * vectors + v]);
    }
  }
  HWY_UNROLL(24)
  for (int i = 0; i < rows * vectors; ++i) store(sums[i], c + i / vectors * c_row + i % vectors * lanes);
}

template <int rows, Source source>
void multiply_strip(const Product& job, Index row) {
  Index column = 0;
  if constexpr (source != Source::listed && rows <= (source == Source::halves ? 2 : 1)) {
    // One panel would give too few sums to hide the latency of an addition. Only f16 comes in whole panels.
    constexpr Index beyond = source == Source::halves ? panel : 2 * panel - lanes;
    for (; column + beyond < job.columns; column += 2 * panel) {
      multiply_tile<rows, 2 * panel_vectors, source>(job, row, column);
    }
  }
  for (; column < job.columns; column += panel) {
    if constexpr (source == Source::floats) {
      const Index left = job.columns - column;
      if (left <= lanes) return multiply_tile<rows, 1, source>(job, row, column);
      if (left <= 2 * lanes) return multiply_tile<rows, 2, source>(job, row, column);
      if constexpr (panel_vectors > 3) {
        if (left <= 3 * lanes) return multiply_tile<rows, 3, source>(job, row, column);
      }
    }
    multiply_tile<rows, panel_vectors, source>(job, row, column);
  }
}

/// Calls `strip(row, height)` over `total` rows, with each height as a type. The last two strips are made even,
/// because a thin one cannot keep the processor busy.
template <int most, class Strip>
HWY_INLINE void for_each_strip(Index total, Strip strip) {
  for (Index row = 0; row < total;) {
    const Index left = total - row;
    const Index height = left <= most ? left : std::min<Index>(most, (left + 1) / 2);
    [&]<int... h>(std::integer_sequence<int, h...>) {
      ((height == h + 1 ? strip(row, std::integral_constant<int, h + 1>()) : void()), ...);
    }
    (std::make_integer_sequence<int, most>());
    row += height;
  }
}

void multiply(const Product& job) {
  for_each_strip<tile_rows>(job.rows, [&](Index row, auto height) {
    if (job.b_is_half) return multiply_strip<height(), Source::halves>(job, row);
    if (job.b_row_offsets) return multiply_strip<height(), Source::listed>(job, row);
    multiply_strip<height(), Source::floats>(job, row);
  });
}
