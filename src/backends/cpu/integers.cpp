#include "backends/cpu/integers.h"

#include <algorithm>
#include <functional>

namespace pumice::cpu {
namespace {

template <class T>
void select_between(const std::int64_t* condition, const T* x, const T* y, T* out, Index count) {
  for (Index i = 0; i < count; ++i) {
    const T if_true = x[i], if_false = y[i];
    // A bool fits 32 bits, which unlike 64 every instruction set can compare in vectors.
    out[i] = static_cast<std::int32_t>(condition[i]) != 0 ? if_true : if_false;
  }
}

}  // namespace

void integer_op(ir::Op op, const std::int64_t* x, const std::int64_t* y, std::int64_t* out, Index count) {
  using Signed = std::int64_t;
  using Wrapping = std::uint64_t;
  const auto map = [=](auto function) {
    for (Index i = 0; i < count; ++i) out[i] = static_cast<Signed>(function(x[i], y[i]));
  };
  const auto negated = [](Wrapping a) { return static_cast<Signed>(0 - a); };
  switch (op) {
    case ir::Op::negate: return map([=](Signed a, Signed) { return negated(a); });
    case ir::Op::abs: return map([=](Signed a, Signed) { return a < 0 ? negated(a) : a; });
    case ir::Op::add: return map(std::plus<Wrapping>());
    case ir::Op::subtract: return map(std::minus<Wrapping>());
    case ir::Op::multiply: return map(std::multiplies<Wrapping>());
    // The lowest integer divided by -1 would trap.
    case ir::Op::divide: return map([=](Signed a, Signed b) { return b == 0 ? 0 : b == -1 ? negated(a) : a / b; });
    case ir::Op::remainder: return map([](Signed a, Signed b) { return b == 0 || b == -1 ? 0 : a % b; });
    case ir::Op::minimum: return map([](Signed a, Signed b) { return std::min(a, b); });
    case ir::Op::maximum: return map([](Signed a, Signed b) { return std::max(a, b); });
    case ir::Op::equal: return map(std::equal_to<>());
    default: return map(std::less<>());
  }
}

void wrap_integers(DType dtype, const std::int64_t* x, std::int64_t* out, Index count) {
  const auto wrap = [=]<class T>(T) {
    for (Index i = 0; i < count; ++i) out[i] = std::int64_t{static_cast<T>(x[i])};
  };
  switch (dtype) {
    case DType::i32: return wrap(std::int32_t{});
    case DType::i8: return wrap(std::int8_t{});
    case DType::u8: return wrap(std::uint8_t{});
    case DType::boolean: return wrap(bool{});
    default: return wrap(std::int64_t{});
  }
}

void compare_floats(ir::Op op, const float* x, const float* y, std::int64_t* out, Index count) {
  if (op == ir::Op::equal) {
    std::transform(x, x + count, y, out, std::equal_to<>());
  } else {
    std::transform(x, x + count, y, out, std::less<>());
  }
}

void select_values(const std::int64_t* condition, const float* x, const float* y, float* out, Index count) {
  select_between(condition, x, y, out, count);
}

void select_values(const std::int64_t* condition, const std::int64_t* x, const std::int64_t* y, std::int64_t* out,
                   Index count) {
  select_between(condition, x, y, out, count);
}

}  // namespace pumice::cpu
