// The matrix product over bytes. Highway 1.0.3 has no op for it, so this file names the instructions.

// Arm multiplies signed bytes by signed bytes, and x86 unsigned by signed.
using Activation = std::conditional_t<PUMICE_NEON, std::int8_t, std::uint8_t>;

// Without VNNI, x86 adds two products in 16 bits, and saturates. It cannot if activations and sums of two weights both
// stay within the root of 2^15. That costs activations half a bit, and weights of a usual spread nothing.
template <bool dot>
constexpr bool saturates = is_x86 && !dot;
constexpr int saturation_limit = 181;

/// A row's range is cut into `steps`. Rounding may take the largest value one step further, if a byte holds that.
template <int steps>
RowScale quantize(const float* x, Index size, std::uint8_t* out) {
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
  const auto zero = static_cast<std::int32_t>(std::lrint(below / scale)) + std::numeric_limits<Activation>::min();

  const hn::Rebind<Activation, Tag> bytes;
  const Vec inverse = splat(1 / scale);
  for_each_vector(size, [&](Index i, auto count) PUMICE_LAMBDA {
    const IntVec level = hn::Add(hn::NearestInt(hn::Mul(load(x + i, count), inverse)), hn::Set(i32, zero));
    Activation values[lanes];
    hn::StoreU(hn::DemoteTo(bytes, level), bytes, values);
    std::memcpy(out + i, values, std::is_same_v<decltype(count), Whole> ? lanes : size - i);
  });
  return {scale, zero};
}

/// Adds to each lane of `sum` the products of that lane's four bytes in a and b.
/// The dot-product instructions are in assembly because only they need more than the target's own features.
template <bool dot>
HWY_INLINE IntVec add_byte_products(IntVec sum, IntVec a, IntVec b) {
#if PUMICE_X86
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

template <int rows, bool dot>
HWY_NOINLINE void multiply_int8_tile(const Int8Product& job, Index row, Index column) {
  const Index depth = job.depth;
  const std::uint8_t* a = job.a + row * depth;
  const auto* b = reinterpret_cast<const std::int32_t*>(job.b + column * depth);

  request_tile(job.upcoming, row, rows, column);
  IntVec sums[rows * panel_vectors];
  HWY_UNROLL(24)
  for (int i = 0; i < rows * panel_vectors; ++i) sums[i] = hn::Zero(i32);
  for (const std::uint8_t* end = a + depth; a != end; a += 4, b += panel) {
    IntVec weights[panel_vectors];
    HWY_UNROLL(4)
    for (int v = 0; v < panel_vectors; ++v) {
      if (rows <= 3 && v * lanes % 16 == 0) hwy::Prefetch(b + v * lanes + weight_lookahead);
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
  HWY_UNROLL(24)
  for (int i = 0; i < rows * panel_vectors; ++i) {
    const Index r = row + i / panel_vectors, c = column + i % panel_vectors * lanes;
    const IntVec centred =
        hn::Sub(sums[i], hn::Mul(hn::Set(i32, job.a_scales[r].zero), hn::LoadU(i32, job.b_sums + c)));
    const Vec scale = hn::Mul(splat(job.a_scales[r].scale), load(job.b_scales + c));
    store(hn::Mul(hn::ConvertTo(f32, centred), scale), job.c + r * job.c_row + c);
  }
}

template <bool dot>
void multiply_int8(const Int8Product& job) {
  // Without the dot product, a constant and a temporary need registers too.
  for_each_strip<(has_32_registers || dot) ? 6 : 4>(job.rows, [&](Index row, auto height) {
    for (Index column = 0; column < job.columns; column += panel) multiply_int8_tile<height(), dot>(job, row, column);
  });
}
