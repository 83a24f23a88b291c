// What the sweep of array_ops.h and signal_ops.h does not reach: special values, empty tensors, costs and errors.

#include <cmath>
#include <limits>

#include <pumice/array_ops.h>
#include <pumice/signal_ops.h>
#include <pumice/train.h>

#include "ops/known_values.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace pumice::test {
namespace {

constexpr float endless = std::numeric_limits<float>::infinity(), no_number = std::numeric_limits<float>::quiet_NaN();

class ArraySemantics : public KnownValuesTest {
 protected:
  static void expect_f32(const Build& build, const std::vector<float>& expected) {
    expect_values(build, expected, {DType::f32});
  }
};
PUMICE_TEST_ON_DEVICES(ArraySemantics, one_tier_of_each_device());

TEST_P(ArraySemantics, SortPutsNanBeyondInfinityAndKeepsTies) {
  const std::vector<float> x{no_number, 0, endless, -0.0F, no_number, -endless};
  expect_f32([&](CaseGraph& c) { return sort(c.numbers(x)).indices; }, {5, 1, 3, 2, 0, 4});
  expect_f32([&](CaseGraph& c) { return top_k(c.numbers(x), 5).indices; }, {0, 4, 2, 1, 3});
}

TEST_P(ArraySemantics, SortIsExactAtTheEndsOfI64) {
  const Tensor x({3}, std::vector<std::int64_t>{INT64_MAX - 1, INT64_MIN, INT64_MAX});
  expect_f32([&](CaseGraph& c) { return sort(c.input(x), 0, SortOrder::descending).indices; }, {2, 0, 1});
}

TEST_P(ArraySemantics, ScatterWrapsAndClampsIndicesAndKeepsNanInItsRow) {
  const Tensor indices({4}, std::vector<std::int64_t>{-2, INT64_MAX, INT64_MIN, 2});
  expect_f32(
      [&](CaseGraph& c) {
        return scatter(c.numbers({1, 2, 3, 4}), c.input(indices), c.numbers({10, 20, no_number, 30}), 0,
                       ScatterMode::add);
      },
      {no_number, 2, 43, 24});
}

TEST_P(ArraySemantics, AReplacedUpdateHasNoGradient) {
  expect_f32(
      [](CaseGraph& c) {
        const Value x = c.numbers({1, 2}), updates = c.numbers({3, 4});
        const Value y = scatter(x, full(c.graph(), DType::i32, {2}, 1), updates);
        return concat(gradients(sum(y * y), {x, updates}), 0);
      },
      {2, 0, 0, 8});
}

TEST_P(ArraySemantics, CumsumCarriesNanOnlyForwards) {
  expect_f32(
      [](CaseGraph& c) {
        return cumsum(c.numbers({1, 2, endless, -endless, 3}), 0);
      },
      {1, 3, endless, no_number, no_number});
}

TEST_P(ArraySemantics, LongConvolutionKeepsSignalsApart) {
  expect_f32(
      [](CaseGraph& c) {
        return crop(fft_conv1d(shaped(c, {2, 1, 3}, {no_number, 0, 0, 1, 2, 3}), shaped(c, {1, 2}, {1, 10})), 0, 1, 1);
      },
      {1, 12, 23});
}

TEST_P(ArraySemantics, Atan2MatchesCAtZerosAndInfinities) {
  const std::vector<float> points{0, -0.0F, 1e-20F, -3, endless, -endless, no_number};
  std::vector<float> expected;
  for (const float y : points) {
    for (const float x : points) expected.push_back(std::atan2(y, x));
  }
  expect_f32([&](CaseGraph& c) { return atan2(unsqueeze(c.numbers(points), 1), c.numbers(points)); }, expected);
}

TEST_P(ArraySemantics, LoweringToF16LeavesTransformsAndSumsInF32) {
  const Build build = [](CaseGraph& c) { return cumsum(irfft(rfft(1e5 * c.input({2, 100})), 100), 1); };
  EXPECT_TRUE(is_close(result_of(build, DType::f32, {.precision = Precision::f16}), result_of(build), 1e-5));
}

TEST(ArrayKernels, AgreeWithTheirDecompositionsAcrossTasks) {
  CaseGraph c(DType::f32);
  const Value x = c.input({3, 2, 5}), lengths = c.input(Tensor({2}, std::vector<std::int32_t>{0, 2}));
  c.check(lstm(x, {c.weight({280, 5}), c.weight({280, 70})}, {.cell = c.input({2, 70}), .reverse = true}).cell);
  c.check(gru(x, {c.weight({210, 5}), c.weight({210, 70})}, {.hidden = c.input({2, 70}), .lengths = lengths}).hidden);
  c.check(scatter(c.input({4, 300}), c.indices({6}, {0, 3}), c.input({6, 300}), 0, ScatterMode::add));
  const Value integers = c.indices({2, 4}, {-2e9, 2e9});
  c.check(cumsum(integers, 1));
  c.check(scatter_elements(integers, c.indices({2, 4}, {0, 3}), integers, 1, ScatterMode::multiply));
  const auto results = [&](bool decomposed) {
    const Parameters weights(Device::open("cpu"), c.weights());
    return Session(compile(c.graph(), weights, {.force_decomposition = decomposed})).run(c.feeds());
  };
  const NamedTensors fused = results(false);
  for (const auto& [name, expected] : results(true)) EXPECT_TRUE(is_close(fused.at(name), expected, 1e-5)) << name;
}

class ArrayOps : public testing::Test {
 protected:
  Value of(const Shape& shape, DType dtype = DType::f32) { return graph.param("p", dtype, shape); }

  Graph graph;
};

TEST_F(ArrayOps, TakeEmptyTensors) {
  EXPECT_EQ(cumsum(of({2, 0}), 1).shape(), (Shape{2, 0}));
  EXPECT_EQ(sort(of({0, 3})).values.shape(), (Shape{0, 3}));
  EXPECT_EQ(top_k(of({2, 3}), 0).indices.shape(), (Shape{2, 0}));
  EXPECT_EQ(scatter(of({2, 3}), of({0}, DType::i32), of({0, 3})).shape(), (Shape{2, 3}));
  EXPECT_EQ(random_normal(of({}, DType::i32), {0, 2}).shape(), (Shape{0, 2}));
  EXPECT_EQ(rfft(of({0, 100})).shape(), (Shape{0, 51, 2}));
  EXPECT_EQ(gru(of({4, 0, 2}), {of({9, 2}), of({9, 3})}).output.shape(), (Shape{4, 0, 3}));
}

TEST_F(ArrayOps, NameWhatIsWrong) {
  const Value x = of({2, 3}), index = of({4}, DType::i32);
  PUMICE_EXPECT_ERROR(top_k(x, 4), "top_k: axis 1 of f32[2, 3] does not have 4");
  PUMICE_EXPECT_ERROR(cumsum(x, 2), "cumsum: f32[2, 3] has no axis 2");
  PUMICE_EXPECT_ERROR(scatter(x, index, x), "scatter: updates", "f32[4, 3]");
  PUMICE_EXPECT_ERROR(scatter_elements(x, index, of({4}), 1), "scatter_elements: indices i32[4] do not fit");
  PUMICE_EXPECT_ERROR(random_uniform(x, {2}), "random_uniform: the key must be one to four i32");
  PUMICE_EXPECT_ERROR(bitwise_and(x, x), "bitwise_and: an operand must hold integers");
  PUMICE_EXPECT_ERROR(shift_left(index, 0.5), "shift_left:");
  PUMICE_EXPECT_ERROR(atan2(x, of({2})), "atan2: shapes [2, 3] and [2] do not broadcast");
  PUMICE_EXPECT_ERROR(einsum("ij,jk", {x, x}), "einsum: axes of");
  PUMICE_EXPECT_ERROR(einsum("ij", {}), "einsum: 'ij' does not fit 0 operands");
  PUMICE_EXPECT_ERROR(rms_norm(x, of({2})), "rms_norm: the gain");
  PUMICE_EXPECT_ERROR(fft(x), "fft: x must be complex");
  PUMICE_EXPECT_ERROR(irfft(of({3, 2}), 8), "irfft: a length of 8 needs 5 bins");
  PUMICE_EXPECT_ERROR(stft(x, 8), "stft: f32[2, 3] is too short");
  PUMICE_EXPECT_ERROR(fft_conv1d(x, x, 3), "fft_conv1d: a lookahead of 3");
  PUMICE_EXPECT_ERROR(lstm(of({5, 1, 2}), {of({9, 2}), of({9, 3})}), "lstm: weight_hh", "f32[12, 3]");
  PUMICE_EXPECT_ERROR(resize2d(x, 4, {ResampleMode::nearest, true}), "resize2d: nearest takes neither");
  PUMICE_EXPECT_ERROR(grid_sample(of({1, 1, 2, 2}), of({1, 2, 2, 3})), "grid_sample: the grid, f32[1, 2, 2, 3]");
}

TEST(ScatterAdd, GivesTheGradientOfALargeGather) {
  Graph graph;
  const Value table = graph.input("table", DType::f32, {10000});
  const Value rows = gather(table, iota(graph, DType::i32, 6000) / 3);
  graph.output("y", crop(gradients(sum(rows), {table})[0], 0, 1998, 4));
  Session session(compile(graph, Device::open("cpu")));
  EXPECT_EQ(session.run({{"table", Tensor(DType::f32, {10000})}}).at("y").to_vector<float>(),
            (std::vector<float>{3, 3, 0, 0}));
}

TEST(ScatterAdd, NeedsMemoryInProportionToItsUpdates) {
  Graph graph;
  const Value updates = graph.input("updates", DType::f32, {50000, 64});
  graph.output("y", scatter(graph.input("x", DType::f32, {10000, 64}), graph.input("indices", DType::i64, {50000}),
                            updates, 0, ScatterMode::add));
  for (const bool decomposed : {false, true}) {
    const Executable program = compile(graph, Device::open("cpu"), {.force_decomposition = decomposed});
    EXPECT_LT(program.counts().arena_bytes, 5 * updates.type().bytes());
  }
}

}  // namespace
}  // namespace pumice::test
