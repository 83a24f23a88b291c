// The vector type, and loads and stores of every float dtype.

#undef PUMICE_NEON
#undef PUMICE_X86
#define PUMICE_NEON (HWY_ARCH_ARM_A64 && (HWY_TARGET == HWY_NEON || HWY_TARGET == HWY_NEON << 1))
#define PUMICE_X86 (HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3)
// Lambdas that handle vectors must share their caller's instruction set and registers.
#undef PUMICE_LAMBDA
#if HWY_COMPILER_MSVC
#define PUMICE_LAMBDA
#else
#define PUMICE_LAMBDA HWY_ATTR __attribute__((always_inline))
#endif

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::ScalableTag<float>;
using Vec = hn::Vec<Tag>;
constexpr Tag f32;
constexpr hn::RebindToSigned<Tag> i32;
using IntVec = hn::Vec<hn::RebindToSigned<Tag>>;

constexpr bool is_x86 = PUMICE_X86;
constexpr bool has_32_registers = HWY_TARGET == HWY_AVX3 || PUMICE_NEON;
constexpr Index lanes = hn::MaxLanes(f32);
constexpr int panel_vectors = has_32_registers ? 4 : 2;
constexpr Index panel = panel_vectors * lanes;
static_assert(max_lanes % lanes == 0);

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float lowest = std::numeric_limits<float>::lowest();

struct Half {
  std::uint16_t bits;
};
struct Brain {
  std::uint16_t bits;
};

HWY_INLINE Vec splat(float x) { return hn::Set(f32, x); }
HWY_INLINE float sum_of(Vec x) { return hn::GetLane(hn::SumOfLanes(f32, x)); }
HWY_INLINE float max_of(Vec x) { return hn::GetLane(hn::MaxOfLanes(f32, x)); }

HWY_INLINE Vec load(const float* from) { return hn::LoadU(f32, from); }
HWY_INLINE void store(Vec x, float* to) { hn::StoreU(x, f32, to); }

#if PUMICE_X86
HWY_INLINE Vec load(const Half* from) {
  return hn::PromoteTo(f32,
                       hn::LoadU(hn::Rebind<hwy::float16_t, Tag>(), reinterpret_cast<const hwy::float16_t*>(from)));
}
HWY_INLINE void store(Vec x, Half* to) {
  const hn::Rebind<hwy::float16_t, Tag> f16;
  hn::StoreU(hn::DemoteTo(f16, x), f16, reinterpret_cast<hwy::float16_t*>(to));
}
#elif PUMICE_NEON
HWY_INLINE Vec load(const Half* from) { return Vec(vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(&from->bits)))); }
HWY_INLINE void store(Vec x, Half* to) { vst1_u16(&to->bits, vreinterpret_u16_f16(vcvt_f16_f32(x.raw))); }
#else
// Highway's portable conversions lose infinities and NaN.
HWY_INLINE Vec load(const Half* from) {
  float values[lanes];
  for (Index i = 0; i < lanes; ++i) values[i] = f16_to_float(from[i].bits);
  return load(values);
}
HWY_INLINE void store(Vec x, Half* to) {
  float values[lanes];
  store(x, values);
  for (Index i = 0; i < lanes; ++i) to[i].bits = float_to_f16(values[i]);
}
#endif

HWY_INLINE Vec load(const Brain* from) {
  const auto bits = hn::LoadU(hn::Rebind<std::uint16_t, Tag>(), &from->bits);
  return hn::BitCast(f32, hn::ShiftLeft<16>(hn::PromoteTo(i32, bits)));
}

/// The count of a whole vector, as a type, so that the code for it has no branches.
struct Whole {};

template <class T>
HWY_INLINE Vec load(const T* from, Whole /*count*/) {
  return load(from);
}
template <class T>
HWY_INLINE void store(Vec x, T* to, Whole /*count*/) {
  store(x, to);
}
HWY_INLINE Vec keep(Vec x, Whole /*count*/, float /*fill*/) { return x; }

/// The other lanes are 0.
template <class T>
HWY_NOINLINE Vec load(const T* from, Index count) {
  T values[lanes] = {};
  std::memcpy(values, from, count * sizeof(T));
  return load(values);
}
template <class T>
HWY_NOINLINE void store(Vec x, T* to, Index count) {
  T values[lanes];
  store(x, values);
  std::memcpy(to, values, count * sizeof(T));
}
#if HWY_TARGET == HWY_AVX3
// Only here are masked lanes sure not to fault.
HWY_INLINE Vec load(const float* from, Index count) { return hn::MaskedLoad(hn::FirstN(f32, count), f32, from); }
HWY_INLINE void store(Vec x, float* to, Index count) { hn::BlendedStore(x, hn::FirstN(f32, count), f32, to); }
#endif
HWY_INLINE Vec keep(Vec x, Index count, float fill) { return hn::IfThenElse(hn::FirstN(f32, count), x, splat(fill)); }

/// Calls `body(start, count)` for each vector. The last few elements get the same arithmetic as the others.
template <class Body>
HWY_INLINE void for_each_vector(Index size, Body body) {
  Index i = 0;
  for (; i + lanes <= size; i += lanes) body(i, Whole{});
  if constexpr (lanes > 1) {
    if (i < size) body(i, size - i);
  }
}

/// Calls `body` with `data` as a pointer to its dtype.
template <class Body>
HWY_INLINE void with_floats(const void* data, DType dtype, Body body) {
  if (dtype == DType::f32) return body(static_cast<const float*>(data));
  if (dtype == DType::f16) return body(static_cast<const Half*>(data));
  return body(static_cast<const Brain*>(data));
}
