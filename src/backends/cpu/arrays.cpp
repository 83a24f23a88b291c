// Cumulative sums, sorting, scattering and random bits.

#include <cmath>
#include <numeric>

#include "backends/cpu/operators.h"
#include "core/philox.h"

namespace pumice::cpu {
namespace {

template <template <class> class Typed, class Kernel>
OperatorPtr operator_for_dtype(const Kernel& kernel) {
  if (kernel.x.dtype == DType::f32) return std::make_unique<Typed<float>>(kernel);
  if (kernel.x.dtype == DType::i32) return std::make_unique<Typed<std::int32_t>>(kernel);
  return std::make_unique<Typed<std::int64_t>>(kernel);
}

/// In these, integers wrap, and a long sum of floats keeps its last digits.
template <class T>
using Accumulator = std::conditional_t<std::is_floating_point_v<T>, double, std::uint64_t>;

template <class T>
class CumsumOperator final : public Operator {
 public:
  explicit CumsumOperator(const plan::Cumsum& kernel) : kernel_(kernel) {}

  void run(const Context& context) const override {
    const T* x = context.at(kernel_.x).template as<T>();
    T* out = context.at(kernel_.out).template as<T>();
    const Index length = kernel_.x.size(1);
    context.each_item(kernel_.x.size(0), 4 * length, [&](Index row, std::byte*) {
      Accumulator<T> total = 0;
      for (Index i = row * length; i < (row + 1) * length; ++i) {
        total += static_cast<Accumulator<T>>(x[i]);
        out[i] = static_cast<T>(total);
      }
    });
  }

 private:
  const plan::Cumsum& kernel_;
};

template <class T>
class ArgsortOperator final : public Operator {
 public:
  explicit ArgsortOperator(const plan::Argsort& kernel)
      : kernel_(kernel), order_(scratch.reserve<std::int32_t>(kernel.x.size(1))) {}

  void run(const Context& context) const override {
    const Index length = kernel_.x.size(1), kept = kernel_.out.size(1);
    context.each_item(kernel_.x.size(0), 32 * length, [&](Index row, std::byte* memory) {
      const T* x = context.at(kernel_.x).template as<T>() + row * length;
      // Ties go by index, since a stable sort would allocate.
      const auto precedes = [x, descending = kernel_.descending](std::int32_t a, std::int32_t b) {
        return is_below(x[a], x[b]) ? !descending : is_below(x[b], x[a]) ? descending : a < b;
      };
      std::int32_t* order = order_.in(memory);
      std::iota(order, order + length, 0);
      std::nth_element(order, order + kept, order + length, precedes);
      std::sort(order, order + kept, precedes);
      std::copy_n(order, kept, context.at(kernel_.out).template as<std::int32_t>() + row * kept);
    });
  }

 private:
  static bool is_below(T a, T b) { return a < b || (std::isnan(b) && !std::isnan(a)); }

  const plan::Argsort& kernel_;
  Slot<std::int32_t> order_;
};

/// A task owns some columns of one batch, and takes their updates in order.
template <class T>
class ScatterOperator final : public Operator {
 public:
  explicit ScatterOperator(const plan::Scatter& kernel) : kernel_(kernel) {}

  void run(const Context& context) const override {
    using Wide = std::conditional_t<std::is_floating_point_v<T>, T, std::uint64_t>;
    switch (kernel_.mode) {
      case ScatterMode::replace: return join(context, [](T, T b) { return b; });
      case ScatterMode::add: return join(context, [](Wide a, Wide b) { return static_cast<T>(a + b); });
      case ScatterMode::multiply: return join(context, [](Wide a, Wide b) { return static_cast<T>(a * b); });
      case ScatterMode::minimum: return join(context, [](T a, T b) { return b < a || std::isnan(b) ? b : a; });
      case ScatterMode::maximum: return join(context, [](T a, T b) { return b > a || std::isnan(b) ? b : a; });
    }
  }

 private:
  void join(const Context& context, const auto& joined) const {
    const Index rows = kernel_.x.size(1), columns = kernel_.x.size(2), count = kernel_.indices.size(1);
    const Index width = even_part(columns, 256, max_lanes), across = ceil_div(columns, width);
    const T *x = context.at(kernel_.x).template as<T>(), *values = context.at(kernel_.values).template as<T>();
    const auto* indices = context.at(kernel_.indices).template as<std::int32_t>();
    T* out = context.at(kernel_.out).template as<T>();
    context.each_item(kernel_.x.size(0) * across, (rows + count) * width, [&](Index item, std::byte*) {
      const Index batch = item / across, first = item % across * width, size = std::min(width, columns - first);
      for (Index row = batch * rows; row < (batch + 1) * rows; ++row) {
        std::copy_n(x + row * columns + first, size, out + row * columns + first);
      }
      for (Index update = batch * count; update < (batch + 1) * count; ++update) {
        T* target = out + (batch * rows + indices[update]) * columns + first;
        std::transform(target, target + size, values + update * columns + first, target, joined);
      }
    });
  }

  const plan::Scatter& kernel_;
};

class RandomBitsOperator final : public Operator {
 public:
  explicit RandomBitsOperator(const plan::RandomBits& kernel) : kernel_(kernel) {}

  void run(const Context& context) const override {
    const auto* key = context.at(kernel_.key).as<std::uint32_t>();
    auto* out = context.at(kernel_.out).as<std::uint32_t>();
    context.each_item(kernel_.out.size(0), 64, [&](Index row, std::byte*) {
      std::ranges::copy(philox({static_cast<std::uint32_t>(row), 0, key[2], key[3]}, {key[0], key[1]}), out + 4 * row);
    });
  }

 private:
  const plan::RandomBits& kernel_;
};

}  // namespace

OperatorPtr make_operator(const plan::Cumsum& kernel, const Setup& /*setup*/) {
  return operator_for_dtype<CumsumOperator>(kernel);
}

OperatorPtr make_operator(const plan::Argsort& kernel, const Setup& /*setup*/) {
  return operator_for_dtype<ArgsortOperator>(kernel);
}

OperatorPtr make_operator(const plan::Scatter& kernel, const Setup& /*setup*/) {
  return operator_for_dtype<ScatterOperator>(kernel);
}

OperatorPtr make_operator(const plan::RandomBits& kernel, const Setup& /*setup*/) {
  return std::make_unique<RandomBitsOperator>(kernel);
}

}  // namespace pumice::cpu
