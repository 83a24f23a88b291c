#include <cmath>

#include "ops/known_values.h"

namespace pumice::test {
namespace {

class ConvTranspose : public KnownValuesTest {
 protected:
  /// Over one channel.
  static Build of(std::vector<float> x, std::vector<float> w, ConvTranspose1dOptions options,
                  std::vector<float> bias = {}) {
    return [=](CaseGraph& c) {
      return conv_transpose1d(shaped(c, {1, 1, -1}, x), shaped(c, {1, 1, -1}, w),
                              bias.empty() ? Value() : c.numbers(bias), options);
    };
  }
};
PUMICE_TEST_ON_EVERY_DEVICE(ConvTranspose);

TEST_P(ConvTranspose, PaddingCropsBothEnds) {
  expect_values(of({1, 2, 3}, {1, 10, 100}, {.padding = 1}), {12, 123, 230});
}

TEST_P(ConvTranspose, PaddingMayCropOneEnd) {
  expect_values(of({1, 2, 3}, {1, 10, 100}, {.padding = {3, 0}}), {230, 300});
  expect_values(of({1, 2, 3}, {1, 10, 100}, {.stride = 2, .padding = {0, 4}}), {1, 10, 102});
}

TEST_P(ConvTranspose, OutputPaddingUncoversRealValues) {
  expect_values(of({1, 2}, {1, 10, 100}, {.stride = 2, .padding = 1, .output_padding = 1}, {0.5}),
                {10.5, 102.5, 20.5, 200.5});
}

TEST_P(ConvTranspose, PhasesThatNoTapReachesHoldTheBias) {
  expect_values(of({1, 2}, {1, 10}, {.stride = 3, .output_padding = 2}, {0.5}), {1.5, 10.5, 0.5, 2.5, 20.5, 0.5, 0.5});
}

TEST_P(ConvTranspose, AStrideMayDwarfTheSignal) { expect_values(of({2}, {1, 10}, {.stride = 2'000'000'000}), {2, 20}); }

TEST_P(ConvTranspose, ANanReachesOnlyItsOwnOutputs) {
  expect_values(of({1, NAN, 3}, {1, 10, 100}, {.stride = 2}), {1, 10, NAN, NAN, NAN, 30, 300});
}

TEST_P(ConvTranspose, EachGroupHasItsOwnWeights) {
  const auto grouped = [](CaseGraph& c) {
    return conv_transpose1d(shaped(c, {1, 2, 2}, {1, 2, 3, 4}), shaped(c, {2, 1, 2}, {1, 10, 100, 1000}),
                            {.groups = 2});
  };
  expect_values(grouped, {1, 12, 20, 300, 3400, 4000});
}

TEST_P(ConvTranspose, StrideDilationAndPaddingCombine) {
  const std::vector<float> x = random_tensor({DType::i32, {50}}, 1, -9, 9).to_vector<float>(), w{1, 10, 100};
  std::vector<float> uncropped(105);
  for (int i = 0; i < 50; ++i) {
    for (int k = 0; k < 3; ++k) uncropped[2 * i + 3 * k] += x[i] * w[k];
  }
  const std::vector<float> expected(uncropped.begin() + 4, uncropped.begin() + 4 + 97);
  expect_values(of(x, w, {.stride = 2, .padding = 4, .dilation = 3}), expected);
}

TEST_P(ConvTranspose, EachBatchItemEqualsItsOwnRun) {
  const auto upsampled = [](bool one_by_one) {
    return result_of([=](CaseGraph& c) {
      const Value x = c.input({3, 4, 9}), w = c.weight({4, 3, 5}), bias = c.weight({6});
      std::vector<Value> items = one_by_one ? split(x, {1, 1, 1}, 0) : std::vector{x};
      for (Value& item : items) item = conv_transpose1d(item, w, bias, {.stride = 3, .padding = 1, .groups = 2});
      return concat(items, 0);
    });
  };
  EXPECT_TRUE(is_close(upsampled(false), upsampled(true), 1e-6));
}

TEST_P(ConvTranspose, AnInverseStftSumsFourTapsAnOutput) {
  constexpr int taps = 4096, hop = 1024, frames = 5;
  const Tensor x = random_tensor({DType::f32, {1, 2, frames}}, 1), w = random_tensor({DType::f32, {2, 1, taps}}, 2);
  std::vector<float> expected((frames - 1) * hop + taps);
  for (int i = 0; i < 2 * frames; ++i) {
    const float* filter = &w.values<float>()[i / frames * taps];
    const float sample = x.values<float>()[i];
    for (int k = 0; k < taps; ++k) expected[i % frames * hop + k] += sample * filter[k];
  }
  const auto build = [&](CaseGraph& c) { return conv_transpose1d(c.input(x), c.graph().constant(w), {.stride = hop}); };
  expect_values(build, expected, {DType::f32});
}

Executable lowered_conv_transpose(const Shape& x, const Shape& w, const ConvTranspose1dOptions& options) {
  Graph graph;
  graph.output("y", conv_transpose1d(graph.input("x", DType::f32, x), graph.input("w", DType::f32, w), options));
  return compile(graph, reference_device(), {.force_decomposition = true, .optimize = false});
}

TEST(ConvTransposeLowering, AKernelOfWholeStridesIsOneConvolution) {
  const Executable program = lowered_conv_transpose({1, 2, 5}, {2, 3, 4096}, {.stride = 1024, .padding = 1536});
  const std::vector<Node> convolutions = nodes_named(program, "conv2d");
  ASSERT_EQ(convolutions.size(), 1U);
  EXPECT_EQ(convolutions[0].input(1).shape(), (Shape{1024 * 3, 2, 1, 4}));
  EXPECT_TRUE(nodes_named(program, "concat").empty());
}

TEST(ConvTransposeLowering, SubFiltersHoldEachTapOnceAndNoZeros) {
  for (const std::int64_t stride : {1, 2, 3, 4, 6, 9}) {
    for (const std::int64_t dilation : {1, 2, 3, 4}) {
      const Executable program =
          lowered_conv_transpose({1, 2, 20}, {2, 3, 7}, {.stride = stride, .dilation = dilation});
      std::int64_t weights = 0;
      for (const Node& node : nodes_named(program, "conv2d")) weights += node.input(1).type().elements();
      EXPECT_EQ(weights, 2 * 3 * 7) << "stride " << stride << ", dilation " << dilation;
    }
  }
}

}  // namespace
}  // namespace pumice::test
