#include "core/convert.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "core/half.h"

namespace pumice {
namespace {

struct F16 {
  std::uint16_t bits;
};
struct Bf16 {
  std::uint16_t bits;
};
struct Boolean {
  std::uint8_t byte;
};

/// An element as a float or an int64_t.
template <class T>
auto widen(T x) {
  if constexpr (std::is_same_v<T, F16>) {
    return f16_to_float(x.bits);
  } else if constexpr (std::is_same_v<T, Bf16>) {
    return bf16_to_float(x.bits);
  } else if constexpr (std::is_same_v<T, Boolean>) {
    return std::int64_t{x.byte != 0};
  } else if constexpr (std::is_integral_v<T>) {
    return std::int64_t{x};
  } else {
    return x;
  }
}

template <class Integer>
Integer saturate(float x) {
  constexpr auto lowest = std::numeric_limits<Integer>::min();
  if (std::isnan(x)) return 0;
  if (x >= -static_cast<float>(lowest)) return std::numeric_limits<Integer>::max();
  return x <= static_cast<float>(lowest) ? lowest : static_cast<Integer>(x);
}

template <class T, class Wide>
T narrow(Wide x) {
  if constexpr (std::is_same_v<T, F16>) {
    return {float_to_f16(static_cast<float>(x))};
  } else if constexpr (std::is_same_v<T, Bf16>) {
    return {float_to_bf16(static_cast<float>(x))};
  } else if constexpr (std::is_same_v<T, Boolean>) {
    return {x != 0};
  } else if constexpr (std::is_integral_v<T> && std::is_same_v<Wide, float>) {
    return static_cast<T>(saturate<std::conditional_t<sizeof(T) == 8, std::int64_t, std::int32_t>>(x));
  } else {
    return static_cast<T>(x);
  }
}

template <class Visitor>
void with_element_type(DType dtype, Visitor visitor) {
  switch (dtype) {
    case DType::f32: return visitor(float{});
    case DType::f16: return visitor(F16{});
    case DType::bf16: return visitor(Bf16{});
    case DType::i32: return visitor(std::int32_t{});
    case DType::i64: return visitor(std::int64_t{});
    case DType::i8: return visitor(std::int8_t{});
    case DType::u8: return visitor(std::uint8_t{});
    case DType::boolean: return visitor(Boolean{});
  }
}

}  // namespace

void convert(const void* source, DType from, void* destination, DType to, std::int64_t count) {
  if (count == 0) return;
  if (from == to) {
    std::memcpy(destination, source, count * size_of(from));
    return;
  }
  with_element_type(from, [&]<class From>(From) {
    with_element_type(to, [&]<class To>(To) {
      const auto* in = static_cast<const From*>(source);
      std::transform(in, in + count, static_cast<To*>(destination), [](From x) { return narrow<To>(widen(x)); });
    });
  });
}

}  // namespace pumice
