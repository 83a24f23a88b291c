// What f16 does at the ends of its range.

#include <pumice/pumice.h>

#include <cmath>

#include "support/devices.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace pumice {
namespace {

constexpr CompileOptions as_f16{.precision = Precision::f16};

Tensor filled(const Shape& shape, float value) { return {shape, std::vector<float>(element_count(shape), value)}; }

class HalfPrecision : public test::DeviceTest {
 protected:
  Session session_of(const Value& result, const CompileOptions& options = as_f16) {
    graph.output("y", result);
    return Session(compile(graph, Parameters(device(), weights), options));
  }

  Value weight(const std::string& name, const Tensor& contents) {
    weights.set(name, contents);
    return graph.param(name, contents.dtype(), contents.shape());
  }

  /// Each result is 16 times the mean of its row.
  Value summing_layer(std::int64_t rows) {
    return linear(graph.input("x", DType::f32, {rows, 16}), weight("up", filled({16, 16}, 1)));
  }

  Graph graph;
  NamedTensors weights;
};
PUMICE_TEST_ON_EVERY_DEVICE(HalfPrecision);

TEST_P(HalfPrecision, OverflowBehindAnArgmaxNamesItsNode) {
  const Value hidden = summing_layer(1);
  graph.set_label("gate");
  const Value gated = hidden * (hidden + 1);
  graph.set_label("head");
  Session session = session_of(argmax(linear(gated, weight("down", test::random_tensor({DType::f32, {8, 16}}, 1))), 1));
  PUMICE_EXPECT_ERROR(session.run({{"x", filled({1, 16}, 17)}}), "node 'gate'", "multiply", "--precision f32");
  EXPECT_NO_THROW(session.run({{"x", filled({1, 16}, 1)}}));
  EXPECT_THROW(session.run({{"x", filled({1, 16}, 17)}}), OverflowError);
}

TEST_P(HalfPrecision, ATiledProductOverflowsAt65520) {
  Session session = session_of(less(linear(summing_layer(70), weight("down", filled({16, 16}, 0x1p-8F))), 0));
  EXPECT_NO_THROW(session.run({{"x", filled({70, 16}, 4094)}}));
  Tensor x = filled({70, 16}, 0);
  std::ranges::fill(x.mutable_values<float>().last(16), -4096.0F);
  PUMICE_EXPECT_ERROR(session.run({{"x", x}}), "the matmul to [70, 16], with 'up'");
}

TEST_P(HalfPrecision, ConvolutionsOverflow) {
  const Value x = graph.input("x", DType::f32, {1, 16, 4, 4});
  const Value spread = conv2d(x, weight("spread", filled({16, 1, 3, 3}, 1)), {.padding = 1, .groups = 16});
  const Value mixed = conv2d(spread, weight("mix", filled({2, 16, 1, 1}, 1)));
  Session session = session_of(conv2d(mixed, weight("shrink", filled({2, 2, 1, 1}, 0.25))));
  PUMICE_EXPECT_ERROR(session.run({{"x", filled(x.shape(), 70000)}}), "'spread'");
  PUMICE_EXPECT_ERROR(session.run({{"x", filled(x.shape(), 8000)}}), "in the conv2d", "'spread'");
  PUMICE_EXPECT_ERROR(session.run({{"x", filled(x.shape(), 800)}}), "in the conv2d", "'mix'");
}

TEST_P(HalfPrecision, OverflowReachesAReadWithNoWait) {
  Session session = session_of(linear(summing_layer(1), weight("down", filled({16, 16}, 0))));
  session.tensor("x").write(filled({1, 16}, 5000));
  const auto submit_and_read = [&] {
    session.submit(2);
    session.tensor("y").read();
  };
  EXPECT_THROW(submit_and_read(), OverflowError);
}

TEST_P(HalfPrecision, AWeightThatOverflowsIsRefused) {
  const Value y = linear(graph.input("x", DType::f32, {1, 8}), weight("huge", filled({8, 8}, 1e5)));
  PUMICE_EXPECT_ERROR(session_of(y), "an operand of", "'huge'");
}

TEST_P(HalfPrecision, AGivenInfinityOrNanIsNoOverflow) {
  Session session = session_of(linear(summing_layer(1), weight("down", filled({16, 16}, 1))));
  EXPECT_EQ(session.run({{"x", filled({1, 16}, INFINITY)}}).at("y").values<float>()[0], INFINITY);
  EXPECT_TRUE(std::isnan(session.run({{"x", filled({1, 16}, NAN)}}).at("y").values<float>()[0]));
}

TEST_P(HalfPrecision, AMaskIsNoOverflow) {
  const Value scores = crop(summing_layer(1), 1, 0, 2);
  std::vector<Value> rows;
  for (const float mask : {-65504.0F, -3.4e38F, -INFINITY}) {
    rows.push_back(softmax(scores + graph.constant(Tensor({1, 2}, {0, mask}))));
  }
  rows.push_back(softmax(scores + graph.constant(Tensor({1, 2}, {-65504, -65504}))));
  rows.push_back(softmax(scores + cast(graph.input("mask", DType::f16, {1, 2}), DType::f32)));
  const NamedTensors inputs{{"x", filled({1, 16}, -3)}, {"mask", Tensor({1, 2}, {-65504, 0})}};
  EXPECT_EQ(session_of(concat(rows, 1)).run(inputs).at("y").to_vector<float>(),
            (std::vector<float>{1, 0, 1, 0, 1, 0, 0.5, 0.5, 0, 1}));
}

TEST_P(HalfPrecision, StoresRoundToNearestEven) {
  // Each sum is exact in f32, and lies on or beside a tie of f16.
  const std::vector<float> a{2048, 2050, -2050, 2048, 65504, 65504, 0x1p-14F, 1};
  const std::vector<float> b{1, 1, -1, 1.5, 15, 16, 0x1p-24F, 0x1.8p-11F};
  const Value sums = graph.input("a", DType::f16, {8}) + graph.input("b", DType::f16, {8});
  const Tensor y = session_of(sums, {}).run({{"a", Tensor({8}, a)}, {"b", Tensor({8}, b)}}).at("y");
  EXPECT_EQ(y.to_vector<float>(),
            (std::vector<float>{2048, 2052, -2052, 2050, 65504, INFINITY, 0x1.004p-14F, 0x1.004p0F}));
}

TEST_P(HalfPrecision, ADifferenceWithItselfKeepsNan) {
  const Value x = graph.input("x", DType::f32, {3});
  const Tensor y = session_of(equal(subtract(x, x), 0), {}).run({{"x", Tensor({3}, {1, NAN, INFINITY})}}).at("y");
  EXPECT_EQ(y.to_vector<int>(), (std::vector<int>{1, 0, 0}));
}

}  // namespace
}  // namespace pumice
