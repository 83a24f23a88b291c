// The matrix product over bytes. Highway 1.0.3 has no op for it, so this file names the instructions.

// Arm multiplies signed bytes by signed bytes, and x86 unsigned by signed.
using Activation = std::conditional_t<PUMICE_NEON, std::int8_t, std::uint8_t>;

// Without VNNI, x86 adds two products in 16 bits, and saturates. It cannot if activations and sums of two weights both
// stay within the root of 2^15. That costs activations half a bit, and weights of a usual spread nothing.
template <bool dot>
constexpr bool saturates = is_x86 && !dot;
constexpr int saturation_limit = 181;

/// A group's range is cut into `steps`. Rounding may take the largest value one step further, if a byte holds that.
template <int steps>
HWY_INLINE GroupScale quantize_group(const float* x, Index size, std::uint8_t* out) {
  Vec low = hn::Zero(f32), high = low, poison = low;
  for_each_vector(size, [&](Index i, auto count) PUMICE_LAMBDA {
    const Vec v = load(x + i, count);
    low = hn::Min(low, v);
    high = hn::Max(high, v);
    poison = hn::Or(poison, hn::Sub(v, v));
  });
  const float below = max_of(hn::Neg(low));
  const float scale = std::max(max_of(high) / steps + below / steps, 1e-30F);
  if (std::isnan(sum_of(poison))) return {std::nanf(""), 0};
  const Vec inverse = splat(1 / scale);
  const IntVec zero =
      hn::Add(hn::NearestInt(hn::Mul(splat(below), inverse)), hn::Set(i32, std::numeric_limits<Activation>::min()));

  const hn::Rebind<Activation, Tag> bytes;
  for_each_vector(size, [&](Index i, auto count) PUMICE_LAMBDA {
    const IntVec level = hn::Add(hn::NearestInt(hn::Mul(load(x + i, count), inverse)), zero);
    Activation values[lanes];
    hn::StoreU(hn::DemoteTo(bytes, level), bytes, values);
    std::memcpy(out + i, values, std::is_same_v<decltype(count), Whole> ? lanes : size - i);
  });
  return {scale, static_cast<float>(hn::GetLane(zero))};
}

template <int steps>
void quantize(const float* x, Index size, std::uint8_t* out, GroupScale* scales) {
  for (Index i = 0; i < size; i += int8_group) {
    *scales++ = quantize_group<steps>(x + i, std::min(int8_group, size - i), out + i);
  }
}

/// Adds to each lane of `sum` the products of that lane's four bytes in a and b.
/// The dot-product instructions are in assembly because only they need more than the target's own features.
template <bool dot>
HWY_INLINE IntVec add_byte_products(IntVec sum, IntVec a, IntVec b) {
#if HWY_COMPILER_MSVC && HWY_TARGET == HWY_AVX3  // It has no assembly, and allows any intrinsic anywhere.
  if constexpr (dot) return IntVec{_mm512_dpbusd_epi32(sum.raw, a.raw, b.raw)};
  sum = hn::Add(sum, IntVec{_mm512_madd_epi16(_mm512_maddubs_epi16(a.raw, b.raw), _mm512_set1_epi16(1))});
#elif HWY_COMPILER_MSVC && HWY_TARGET == HWY_AVX2
  if constexpr (dot) return IntVec{_mm256_dpbusd_avx_epi32(sum.raw, a.raw, b.raw)};
  sum = hn::Add(sum, IntVec{_mm256_madd_epi16(_mm256_maddubs_epi16(a.raw, b.raw), _mm256_set1_epi16(1))});
#elif PUMICE_X86
  if constexpr (!dot) {
    // From intrinsics, GCC reorders these until the sums spill.
    decltype(sum.raw) pairs;
    asm("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
        : "+v"(sum.raw), "=&v"(pairs)
        : "v"(a.raw), "v"(b.raw), "v"(hn::Set(i32, 0x00010001).raw));
  } else if constexpr (HWY_TARGET == HWY_AVX3) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  } else {
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
  }
#elif PUMICE_NEON
  const int8x16_t x = vreinterpretq_s8_s32(a.raw), y = vreinterpretq_s8_s32(b.raw);
  if constexpr (!dot) {
    // Weights stay within 127, so two products fit in 16 bits.
    return IntVec(vpadalq_s16(sum.raw, vpaddq_s16(vmull_s8(vget_low_s8(x), vget_low_s8(y)), vmull_high_s8(x, y))));
  }
  asm(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b" : "+w"(sum.raw) : "w"(x), "w"(y));
#else
  const IntVec byte = hn::Set(i32, 0xFF), sign = hn::Set(i32, 0x80);
  for (int shift = 0; shift < 32; shift += 8) {
    const IntVec weight = hn::Sub(hn::Xor(hn::And(hn::ShiftRightSame(b, shift), byte), sign), sign);
    sum = hn::Add(sum, hn::Mul(hn::And(hn::ShiftRightSame(a, shift), byte), weight));
  }
#endif
  return sum;
}

/// Adds one group of depths to a tile of c. If this is inlined or unrolled, GCC spills the sums.
template <int rows, bool dot>
HWY_NOINLINE void add_int8_group(const Int8Product& job, Index row, Index column, Index group) {
  const Index depth = job.depth, first = group * int8_group, groups = (depth + int8_group - 1) / int8_group;
  const std::uint8_t* a = job.a + row * depth + first;
  const auto* b = reinterpret_cast<const std::int32_t*>(job.b + column * depth + first * panel);

  IntVec sums[rows * panel_vectors];
  HWY_UNROLL(24)
  for (int i = 0; i < rows * panel_vectors; ++i) sums[i] = hn::Zero(i32);
  for (const std::uint8_t* end = a + std::min(int8_group, depth - first); a != end; a += 4, b += panel) {
    IntVec weights[panel_vectors];
    HWY_UNROLL(4)
    for (int v = 0; v < panel_vectors; ++v) {
      if ((rows <= 3 || lanes == 16) && v * lanes % 16 == 0) hwy::Prefetch(b + v * lanes + weight_lookahead);
      weights[v] = hn::LoadU(i32, b + v * lanes);
    }
    HWY_UNROLL(6)
    for (int r = 0; r < rows; ++r) {
      std::int32_t four = 0;
      std::memcpy(&four, a + r * depth, sizeof(four));
      const IntVec factors = hn::Set(i32, four);
      HWY_UNROLL(4)
      for (int v = 0; v < panel_vectors; ++v) {
        sums[r * panel_vectors + v] = add_byte_products<dot>(sums[r * panel_vectors + v], factors, weights[v]);
      }
    }
  }

  // A group's sums are below 2^24, so they are exact as floats, and so is taking off the zero.
  const float* b_sums = job.b_sums + column * groups + group * panel;
  const GroupScale* a_scales = job.a_scales + row * groups + group;
  const Index c_row = job.c_row;
  float* c = job.c + row * c_row + column;
  HWY_UNROLL(6)
  for (int r = 0; r < rows; ++r, c += c_row, a_scales += groups) {
    const Vec scale = splat(a_scales->scale), zero = splat(a_scales->zero);
    HWY_UNROLL(4)
    for (int v = 0; v < panel_vectors; ++v) {
      const Vec centred =
          hn::NegMulAdd(zero, load(b_sums + v * lanes), hn::ConvertTo(f32, sums[r * panel_vectors + v]));
      store(hn::MulAdd(centred, scale, load(c + v * lanes)), c + v * lanes);
    }
  }
}

template <int rows, bool dot>
HWY_NOINLINE void multiply_int8_tile(const Int8Product& job, Index row, Index column) {
  const auto each_vector = [c = job.c + row * job.c_row + column, c_row = job.c_row](auto body) PUMICE_LAMBDA {
    HWY_UNROLL(24)
    for (int i = 0; i < rows * panel_vectors; ++i) {
      body(c + i / panel_vectors * c_row + i % panel_vectors * lanes, i % panel_vectors * lanes);
    }
  };
  request_tile(job.upcoming, row, rows, column);
  each_vector([](float* c, Index /*offset*/) PUMICE_LAMBDA { store(hn::Zero(f32), c); });
  for (Index group = 0; group * int8_group < job.depth; ++group) add_int8_group<rows, dot>(job, row, column, group);
  each_vector([scales = job.b_scales + column](float* c, Index offset)
                  PUMICE_LAMBDA { store(hn::Mul(load(c), load(scales + offset)), c); });
}

template <bool dot>
void multiply_int8(const Int8Product& job) {
  // Without the dot product, a constant and a temporary need registers too.
  for_each_strip<(has_32_registers || dot) ? 6 : 4>(job.rows, [&](Index row, auto height) {
    for (Index column = 0; column < job.columns; column += panel) multiply_int8_tile<height(), dot>(job, row, column);
  });
}
