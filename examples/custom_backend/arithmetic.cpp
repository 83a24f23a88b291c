// Elementwise primitives and reductions.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "primitives.h"

namespace loops {
namespace {

using Integer = std::int64_t;
// Signed overflow is undefined, so integers wrap by way of this.
using Bits = std::uint64_t;

/// Calls `compute(T())`, where T is the type that the first operand is computed in.
template <class Compute>
pm::Tensor in_working_type(const Call& call, Compute compute) {
  return pm::is_float(call.inputs[0].dtype()) ? compute(float()) : compute(Integer());
}

template <class Function>
Kernel unary(Function function) {
  return [=](const Call& call) {
    return in_working_type(call, [&]<class T>(T) {
      std::vector<T> values = call.inputs[0].to_vector<T>();
      for (T& value : values) value = static_cast<T>(function(value));
      return call.finish(values);
    });
  };
}

Kernel real_function(double (*function)(double)) {
  return unary([=](auto x) { return function(static_cast<double>(x)); });
}

template <class Function>
Kernel binary(Function function) {
  return [=](const Call& call) {
    return in_working_type(call, [&]<class T>(T) {
      std::vector<T> left = call.inputs[0].to_vector<T>();
      const std::vector<T> right = call.inputs[1].to_vector<T>();
      for (std::size_t i = 0; i < left.size(); ++i) left[i] = static_cast<T>(function(left[i], right[i]));
      return call.finish(left);
    });
  };
}

/// `function(first, last)` gives one row's result.
template <class Function>
Kernel row_wise(Function function) {
  return [=](const Call& call) {
    return in_working_type(call, [&]<class T>(T) {
      const std::vector<T> values = call.inputs[0].to_vector<T>();
      const Integer width = call.inputs[0].shape().back();
      std::vector<decltype(function(values.begin(), values.end()))> results;
      for (auto row = values.begin(); row != values.end(); row += width) results.push_back(function(row, row + width));
      return call.finish(results);
    });
  };
}

double widen(double x) { return x; }
Bits widen(Integer x) { return x; }

template <class Function>
Kernel reduction(Function function) {
  return row_wise([=](auto first, auto last) {
    using T = std::iter_value_t<decltype(first)>;
    // Floats accumulate in double.
    using Total = std::conditional_t<std::is_same_v<T, float>, double, Integer>;
    const auto step = [&](Total total, Total x) { return static_cast<Total>(function(total, x)); };
    return static_cast<T>(std::accumulate(first + 1, last, static_cast<Total>(*first), step));
  });
}

struct Divide {
  float operator()(float a, float b) const { return a / b; }
  Integer operator()(Integer a, Integer b) const { return b == 0 ? 0 : b == -1 ? -widen(a) : a / b; }
};

struct Remainder {
  float operator()(float a, float b) const { return std::fmod(a, b); }
  Integer operator()(Integer a, Integer b) const { return b == 0 || b == -1 ? 0 : a % b; }
};

}  // namespace

Kernels arithmetic_kernels() {
  const auto add = [](auto a, auto b) { return widen(a) + widen(b); };
  const auto multiply = [](auto a, auto b) { return widen(a) * widen(b); };
  const auto minimum = [](auto a, auto b) { return std::isnan(a) || a < b ? a : b; };
  const auto maximum = [](auto a, auto b) { return std::isnan(a) || a > b ? a : b; };
  const auto argmax = [](auto first, auto last) -> Integer {
    const auto below = [](auto a, auto b) { return !std::isnan(a) && (std::isnan(b) || a < b); };
    return std::max_element(first, last, below) - first;
  };
  return {{"cast", [](const Call& call) { return call.inputs[0].to(call.result.dtype); }},
          {"negate", unary([](auto x) { return -widen(x); })},
          {"abs", unary([](auto x) { return std::signbit(x) ? -widen(x) : widen(x); })},
          {"floor", real_function(std::floor)},
          {"round", real_function(std::nearbyint)},
          {"sqrt", real_function(std::sqrt)},
          {"exp", real_function(std::exp)},
          {"log", real_function(std::log)},
          {"sin", real_function(std::sin)},
          {"cos", real_function(std::cos)},
          {"tanh", real_function(std::tanh)},
          {"erf", real_function(std::erf)},
          {"add", binary(add)},
          {"subtract", binary([](auto a, auto b) { return widen(a) - widen(b); })},
          {"multiply", binary(multiply)},
          {"divide", binary(Divide())},
          {"remainder", binary(Remainder())},
          {"power", binary([](auto a, auto b) { return std::pow(a, b); })},
          {"minimum", binary(minimum)},
          {"maximum", binary(maximum)},
          {"equal", binary(std::equal_to())},
          {"less", binary(std::less())},
          {"reduce_sum", reduction(add)},
          {"reduce_product", reduction(multiply)},
          {"reduce_min", reduction(minimum)},
          {"reduce_max", reduction(maximum)},
          {"argmax", row_wise(argmax)}};
}

}  // namespace loops
