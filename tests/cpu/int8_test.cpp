#include <limits>

#include "cpu/targets.h"

namespace pumice::cpu {
namespace {

constexpr CompileOptions as_int8 = {.precision = Precision::int8};

// Normal values span about 7 deviations in 255 steps, so each operand is off by 7 / 255 / sqrt(12) = 0.8%, and
// activations by 1.1% where they have only 180 steps. Those add in quadrature to 1.4%.
TEST(CpuInt8, ErrorIsThatOfRoundingToBytes) {
  NoiseGraph g;
  for (const Index rows : {1, 2, 3, 5, 7, 29}) {
    g.output(linear(g.input({rows, 301}), g.weight({150, 301}), g.weight({150})));
  }
  g.output(linear(relu(g.input({2, 300, 64})), g.weight({70, 64}, DType::f32)) + g.input({2, 300, 70}));
  expect_right_on_every_target(g, 0.015, as_int8);
  const Device device = Device::open("cpu");
  EXPECT_GT(relative_error(g.run(device, as_int8).at("output0"), g.run(device).at("output0")), 1e-3);
}

TEST(CpuInt8, LargestBytesDoNotSaturate) {
  NoiseGraph g;
  std::vector<float> weights(256, 0.5F);
  std::fill_n(weights.begin(), 128, -3.0F);
  g.output(linear(g.input(Tensor({1, 128}, std::vector<float>(128, 2))), g.weight(Tensor({2, 128}, weights))));
  for (const Simd& simd : supported_simd()) {
    EXPECT_LT(relative_error(g.run(open_target(simd), as_int8).at("output0"), Tensor({1, 2}, {-768, 128})), 1e-6)
        << simd.name;
  }
}

TEST(CpuInt8, EachRowAndChannelHasItsOwnScale) {
  NoiseGraph g;
  const Tensor factors({4, 1}, {1e-6F, 1, 1e6F, 0});
  Tensor weights = g.noise({40, 64});
  for (float& weight : weights.mutable_values<float>().first(640)) weight *= 1e5F;
  const Value y = linear(g.input({4, 64}) * g.input(factors), g.weight(weights));
  for (const Index row : {0, 1, 2}) g.output(crop(crop(y, 0, row, 1), 1, 10, 30));
  g.output(crop(y, 0, 3, 1) + 1);
  expect_right_on_every_target(g, 0.02, as_int8);
}

TEST(CpuInt8, AHugeChannelCoarsensOnlyItsGroup) {
  NoiseGraph g;
  Tensor x = g.noise({1, 3 * int8_group}), weights = g.noise({150, 3 * int8_group});
  x.mutable_values<float>()[int8_group] = 1000;
  for (Index channel = 0; channel < 150; ++channel) {
    std::ranges::fill(weights.mutable_values<float>().subspan((3 * channel + 1) * int8_group, int8_group), 0.0F);
  }
  g.output(linear(g.input(x), g.weight(weights)));
  expect_right_on_every_target(g, 0.015, as_int8);
}

TEST(CpuInt8, NanSpoilsOnlyItsRow) {
  NoiseGraph g;
  Tensor x = g.noise({3, 37});
  x.mutable_values<float>()[36] = std::numeric_limits<float>::quiet_NaN();
  x.mutable_values<float>()[74] = std::numeric_limits<float>::infinity();
  g.output(linear(g.input(x), g.weight({1, 37})));
  for (const Simd& simd : supported_simd()) {
    const std::vector<float> y = g.run(open_target(simd), as_int8).at("output0").to_vector<float>();
    EXPECT_TRUE(std::isnan(y[0]) && std::isfinite(y[1]) && std::isnan(y[2])) << simd.name;
  }
}

}  // namespace
}  // namespace pumice::cpu
