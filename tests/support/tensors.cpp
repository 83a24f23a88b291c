#include "support/tensors.h"

#include <cmath>
#include <functional>
#include <limits>
#include <utility>

#include "common/seeded.h"

namespace pumice::test {
namespace {

double finite_rms(std::span<const float> values) {
  double squares = 0, count = 0;
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    squares += value * value;
    ++count;
  }
  return count > 0 ? std::sqrt(squares / count) : 0;
}

Shape coordinates_of(std::int64_t index, Shape shape) {
  for (auto size = shape.rbegin(); size != shape.rend(); ++size) index /= std::exchange(*size, index % *size);
  return shape;
}

template <class T, class Agree>
testing::AssertionResult elements_agree(const Tensor& actual, const Tensor& expected, Agree agree) {
  const std::span<const T> got = actual.values<T>(), wanted = expected.values<T>();
  std::int64_t wrong = 0, first = 0;
  for (std::int64_t i = std::ssize(got) - 1; i >= 0; --i) {
    if (agree(got[i], wanted[i])) continue;
    ++wrong;
    first = i;
  }
  if (wrong == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << wrong << " elements of " << to_string(actual.shape()) << " differ; at "
                                     << to_string(coordinates_of(first, actual.shape())) << " it has " << got[first]
                                     << ", not " << wanted[first];
}

/// A bool is read as its byte, since anything but 0 or 1 is a fault.
Tensor as_integers(const Tensor& tensor) {
  if (tensor.dtype() != DType::boolean) return tensor.to(DType::i64);
  return Tensor::wrap({DType::u8, tensor.shape()}, tensor.data()).to(DType::i64);
}

}  // namespace

Tensor random_tensor(const TensorType& type, std::uint32_t seed, double low, double high) {
  std::int64_t index = 0;
  const auto next = [&] { return seeded::bits(seed, index++) * 0x1p-32; };
  Tensor result(is_float(type.dtype) ? DType::f32 : DType::i64, type.shape);
  if (is_float(type.dtype)) {
    for (float& value : result.mutable_values<float>()) value = static_cast<float>(low + (high - low) * next());
  } else {
    for (std::int64_t& value : result.mutable_values<std::int64_t>()) {
      value = static_cast<std::int64_t>(std::floor(low + (high - low + 1) * next()));
    }
  }
  return result.to(type.dtype);
}

double relative_error(const Tensor& actual, const Tensor& expected) {
  constexpr double worst = std::numeric_limits<double>::infinity();
  if (actual.shape() != expected.shape()) return worst;
  const std::vector<float> got = actual.to_vector<float>(), wanted = expected.to_vector<float>();
  double difference = 0, size = 0;
  for (std::size_t i = 0; i < got.size(); ++i) {
    const double error = static_cast<double>(got[i]) - wanted[i];
    difference += error * error;
    size += static_cast<double>(wanted[i]) * wanted[i];
  }
  if (std::isnan(difference)) return worst;
  return difference == 0 ? 0 : std::sqrt(difference / size);
}

testing::AssertionResult is_close(const Tensor& actual, const Tensor& expected, double tolerance) {
  const bool floats = is_float(actual.dtype()) && is_float(expected.dtype());
  if (actual.shape() != expected.shape() || (!floats && actual.dtype() != expected.dtype())) {
    return testing::AssertionFailure() << "it is " << to_string(actual.type()) << ", not "
                                       << to_string(expected.type());
  }
  if (!floats) return elements_agree<std::int64_t>(as_integers(actual), as_integers(expected), std::equal_to());
  const Tensor wide = expected.to(DType::f32);
  const double rms = finite_rms(wide.values<float>());
  return elements_agree<float>(actual.to(DType::f32), wide, [&](double got, double wanted) {
    if (std::isnan(wanted)) return std::isnan(got);
    return std::isinf(wanted) ? got == wanted : std::abs(got - wanted) <= tolerance * (std::abs(wanted) + rms);
  });
}

double tolerance_for(DType dtype) {
  if (dtype == DType::f16) return 10 * 0x1p-11;
  return dtype == DType::bf16 ? 10 * 0x1p-8 : 2e-5;
}

}  // namespace pumice::test
