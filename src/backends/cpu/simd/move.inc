// Loops that convert or rearrange.

void request(const std::byte* start, Index row_bytes, Index rows, Index bytes) {
  for (Index r = 0; r < rows; ++r) {
    for (Index byte = 0; byte < bytes; byte += 64) {
#if HWY_COMPILER_MSVC
      hwy::Prefetch(start + r * row_bytes + byte);
#else
      __builtin_prefetch(start + r * row_bytes + byte, 0, 2);  // into the second level
#endif
    }
  }
}

void widen(const void* x, DType dtype, float* out, Index size) {
  with_floats(x, dtype, [=](auto* typed) PUMICE_LAMBDA {
    for_each_vector(size, [=](Index i, auto count) PUMICE_LAMBDA { store(load(typed + i, count), out + i, count); });
  });
}

void narrow(const float* x, void* out, DType dtype, Index size) {
  if (dtype == DType::f32) return widen(x, dtype, static_cast<float*>(out), size);
  if (dtype == DType::bf16) {
    std::transform(x, x + size, static_cast<std::uint16_t*>(out), float_to_bf16);
    return;
  }
  auto* halves = static_cast<Half*>(out);
  for_each_vector(size, [=](Index i, auto count) PUMICE_LAMBDA { store(load(x + i, count), halves + i, count); });
}

void copy(const float* x, Index x_row, Index step, Index rows, Index columns, float* out, Index out_row) {
  // A row's last vector overlaps its neighbour, and ends with the last element.
  const Index last = columns - lanes;
  for (Index r = 0; r < rows; ++r, x += x_row, out += out_row) {
    if (step == 1) {
      for (Index c = 0; c < last; c += lanes) store(load(x + c), out + c);
      store(load(x + last), out + last);
      continue;
    }
    Vec even, odd;
    for (Index c = 0; c < last; c += lanes) {
      hn::LoadInterleaved2(f32, x + 2 * c, even, odd);
      store(even, out + c);
    }
    hn::LoadInterleaved2(f32, x + 2 * last - 1, even, odd);
    store(odd, out + last);
  }
}

HWY_INLINE void transpose_singly(const float* x, Index x_row, Index rows, Index columns, float* out, Index out_row) {
  if (rows < columns) {
    for (Index r = 0; r < rows; ++r) {
      for (Index c = 0; c < columns; ++c) out[c * out_row + r] = x[r * x_row + c];
    }
  } else {
    for (Index c = 0; c < columns; ++c) {
      for (Index r = 0; r < rows; ++r) out[c * out_row + r] = x[r * x_row + c];
    }
  }
}

HWY_INLINE void transpose_4x4(const float* x, Index x_row, float* out, Index out_row) {
#if HWY_TARGET == HWY_SCALAR
  transpose_singly(x, x_row, 4, 4, out, out_row);
#else
  const hn::Full128<float> four;
  const auto a = hn::LoadU(four, x), b = hn::LoadU(four, x + x_row);
  const auto c = hn::LoadU(four, x + 2 * x_row), d = hn::LoadU(four, x + 3 * x_row);
  const auto ac_low = hn::InterleaveLower(four, a, c), ac_high = hn::InterleaveUpper(four, a, c);
  const auto bd_low = hn::InterleaveLower(four, b, d), bd_high = hn::InterleaveUpper(four, b, d);
  hn::StoreU(hn::InterleaveLower(four, ac_low, bd_low), four, out);
  hn::StoreU(hn::InterleaveUpper(four, ac_low, bd_low), four, out + out_row);
  hn::StoreU(hn::InterleaveLower(four, ac_high, bd_high), four, out + 2 * out_row);
  hn::StoreU(hn::InterleaveUpper(four, ac_high, bd_high), four, out + 3 * out_row);
#endif
}

void transpose(const float* x, Index x_row, Index rows, Index columns, float* out, Index out_row) {
  Index r = 0;
  if (rows == 2 && out_row == 2) {
    Index c = 0;
    for (; c + lanes <= columns; c += lanes) hn::StoreInterleaved2(load(x + c), load(x + x_row + c), f32, out + 2 * c);
    return transpose_singly(x + c, x_row, rows, columns - c, out + 2 * c, out_row);
  }
  if (columns == 2 && x_row == 2) {
    for (Vec even, odd; r + lanes <= rows; r += lanes) {
      hn::LoadInterleaved2(f32, x + 2 * r, even, odd);
      store(even, out + r);
      store(odd, out + out_row + r);
    }
  } else if (rows >= 4 && columns >= 4) {
    // Rows that lie far apart may evict each other, so that side is walked along. The last block overlaps its
    // neighbour.
    const bool along_x = x_row >= out_row;
    const Index outer = along_x ? rows : columns, inner = along_x ? columns : rows;
    const Index x_outer = along_x ? x_row : 1, x_inner = along_x ? 1 : x_row;
    const Index out_outer = along_x ? 1 : out_row, out_inner = along_x ? out_row : 1;
    for (Index i = 0; i < outer; i += 4) {
      const float* from = x + std::min(i, outer - 4) * x_outer;
      float* to = out + std::min(i, outer - 4) * out_outer;
      for (Index j = 0; j + 4 < inner; j += 4) transpose_4x4(from + j * x_inner, x_row, to + j * out_inner, out_row);
      transpose_4x4(from + (inner - 4) * x_inner, x_row, to + (inner - 4) * out_inner, out_row);
    }
    return;
  }
  if (r < rows) transpose_singly(x + r * x_row, x_row, rows - r, columns, out + r, out_row);
}

void interpolate(const float* x, Index size, const std::int32_t* left, const float* weights, float* out, Index total) {
  for_each_vector(total, [=](Index j, auto count) PUMICE_LAMBDA {
    Vec a, b;
    const Index first = left[j];
    if (j + lanes <= total && left[j + lanes - 1] - first < lanes && first + lanes < size) {
      // When upsampling, one vector of samples serves a whole vector of results.
      const auto picks = hn::IndicesFromVec(f32, hn::Sub(hn::LoadU(i32, left + j), hn::Set(i32, left[j])));
      a = hn::TableLookupLanes(load(x + first), picks);
      b = hn::TableLookupLanes(load(x + first + 1), picks);
    } else {
      float lefts[lanes] = {}, rights[lanes] = {};
      for (Index lane = 0; lane < std::min(lanes, total - j); ++lane) {
        lefts[lane] = x[left[j + lane]];
        rights[lane] = x[std::min<Index>(left[j + lane] + 1, size - 1)];
      }
      a = load(lefts);
      b = load(rights);
    }
    const Vec weight = load(weights + j, count);
    const Vec blend = hn::MulAdd(b, weight, hn::Mul(a, hn::Sub(splat(1), weight)));
    store(hn::IfThenElse(hn::Eq(weight, splat(0)), a, blend), out + j, count);
  });
}
