// The vector approximations, against the C++ library's functions in double.

#include <limits>

#include "cpu/targets.h"

namespace pumice::cpu {
namespace {

struct Approximation {
  ir::Op op;
  double (*exact)(double);
  double absolute;  ///< Allowed beside a relative error of 4e-7.
};

std::vector<float> probing_values() {
  using Limits = std::numeric_limits<float>;
  std::vector<float> values = {0, Limits::infinity(), Limits::quiet_NaN(), Limits::max(), 88.7F, 88.8F, 103, 1e-42F};
  for (int i = 1; i < 3000; ++i) values.push_back(static_cast<float>(i) / 251);
  for (int i = -1200; i < 1200; ++i) values.push_back(std::exp2(static_cast<float>(i) / 10.3F));
  for (std::size_t i = values.size(); i-- > 0;) values.push_back(-values[i]);
  return values;
}

TEST(CpuMath, FunctionsAreAccurateEverywhere) {
  const std::vector<Approximation> functions = {
      {ir::Op::exp, [](double x) { return std::exp(x); }, 2e-45},
      {ir::Op::log, [](double x) { return std::log(x); }, 0},
      {ir::Op::sin, [](double x) { return std::sin(x); }, 2e-45},
      {ir::Op::tanh, [](double x) { return std::tanh(x); }, 2e-45},
      {ir::Op::erf, [](double x) { return std::erf(x); }, 2e-45},
      {ir::Op::floor, [](double x) { return std::floor(x); }, 0},
      {ir::Op::round, [](double x) { return std::nearbyint(x); }, 0},
      {ir::Op::relu, [](double x) { return x < 0 ? 0 : x; }, 0},
      {ir::Op::elu, [](double x) { return x > 0 ? x : std::expm1(x); }, 2e-45},
      {ir::Op::sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, 2e-35},
      {ir::Op::gelu, [](double x) { return x < -40 ? 0 : x * std::erfc(-x / std::sqrt(2.0)) / 2; }, 1e-7}};
  const std::vector<float> x = probing_values();
  std::vector<float> y(x.size());
  for (const Simd& simd : supported_simd()) {
    for (const Approximation& function : functions) {
      simd.unary(function.op, 1, x.data(), y.data(), std::ssize(x));
      for (std::size_t i = 0; i < x.size(); ++i) {
        const double exact = function.exact(x[i]);
        const bool is_right = std::isnan(exact) ? std::isnan(y[i])
                              : std::abs(exact) > std::numeric_limits<float>::max()
                                  ? std::isinf(y[i]) && (y[i] > 0) == (exact > 0)
                                  : std::abs(y[i] - exact) <= function.absolute + 4e-7 * std::abs(exact);
        ASSERT_TRUE(is_right) << simd.name << ", function " << &function - functions.data() << " of " << x[i]
                              << " gave " << y[i] << ", off by " << y[i] - exact;
      }
    }
  }
}

TEST(CpuMath, HalvesSurviveARoundTrip) {
  std::vector<std::uint16_t> halves(0x7C01), back(halves.size());
  for (std::size_t i = 0; i < halves.size(); ++i) halves[i] = static_cast<std::uint16_t>(i | (i % 2 << 15));
  const Tensor expected = Tensor::wrap({DType::f16, {std::ssize(halves)}}, halves.data()).to(DType::f32);
  for (const Simd& simd : supported_simd()) {
    Tensor wide(DType::f32, expected.shape());
    simd.widen(halves.data(), DType::f16, wide.mutable_values<float>().data(), std::ssize(halves));
    EXPECT_TRUE(same_bits(wide, expected)) << simd.name;
    simd.narrow(wide.values<float>().data(), back.data(), DType::f16, std::ssize(halves));
    EXPECT_TRUE(back == halves) << simd.name;
  }
}

}  // namespace
}  // namespace pumice::cpu
