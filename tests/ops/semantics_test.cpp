// The rules that the sweep against PyTorch leaves out, with answers from arithmetic.

#include <cmath>

#include "ops/known_values.h"
#include "support/errors.h"

namespace pumice::test {
namespace {

class Semantics : public KnownValuesTest {
 protected:
  static Value one_to_six(CaseGraph& c) { return shaped(c, {2, 3}, {1, 2, 3, 4, 5, 6}); }
  static Value integers(CaseGraph& c, const Shape& shape, const std::vector<std::int32_t>& values) {
    return c.input(Tensor(shape, values));
  }
  static void expect(const Build& build, const std::vector<float>& expected, DType dtype = DType::f32) {
    expect_values(build, expected, {dtype});
  }
};
PUMICE_TEST_ON_EVERY_DEVICE(Semantics);

TEST_P(Semantics, ViewsFollowNumPy) {
  expect([](CaseGraph& c) { return transpose(one_to_six(c), 0, 1); }, {1, 4, 2, 5, 3, 6});
  expect([](CaseGraph& c) { return slice(one_to_six(c), 1, -2, INT64_MAX); }, {2, 3, 5, 6});
  expect([](CaseGraph& c) { return slice(one_to_six(c), -1, 99, INT64_MIN, -2); }, {3, 1, 6, 4});
  expect([](CaseGraph& c) { return slice(one_to_six(c), 0, 1, -9, INT64_MIN); }, {4, 5, 6});
  expect([](CaseGraph& c) { return broadcast_to(shaped(c, {2, 1}, {1, 2}), {2, 2, 2}); }, {1, 1, 2, 2, 1, 1, 2, 2});
  expect([](CaseGraph& c) { return unfold(reshape(one_to_six(c), {6}), 0, 2, 2, 3); }, {1, 4, 3, 6});
}

TEST_P(Semantics, PartsJoinAndSplit) {
  const auto rotated = [](CaseGraph& c) {
    const std::vector<Value> parts = split(one_to_six(c), {1, 0, 2}, 1);
    return concat({parts[2], parts[1], parts[0]}, -1);
  };
  expect(rotated, {2, 3, 1, 5, 6, 4});
}

TEST_P(Semantics, PaddingMayBeLongerThanTheAxis) {
  const auto padded = [](PadMode mode) -> Build {
    return [mode](CaseGraph& c) { return pad(c.numbers({1, 2, 3}), {4}, {1}, {.mode = mode, .value = 9}); };
  };
  expect(padded(PadMode::constant), {9, 9, 9, 9, 1, 2, 3, 9});
  expect(padded(PadMode::reflect), {1, 2, 3, 2, 1, 2, 3, 2});
  expect(padded(PadMode::wrap), {3, 1, 2, 3, 1, 2, 3, 1});
}

TEST_P(Semantics, IndicesWrapOnceAndAreThenClamped) {
  expect(
      [](CaseGraph& c) {
        return gather(one_to_six(c), integers(c, {4}, {-1, -9, 1, 3}), 1);
      },
      {3, 1, 2, 3, 6, 4, 5, 6});
  expect(
      [](CaseGraph& c) {
        return gather_elements(one_to_six(c), integers(c, {2, 2}, {1, 0, -2, 7}), 0);
      },
      {4, 2, 1, 5});
}

TEST_P(Semantics, AnUpdateIsMovedToFit) {
  const auto updated = [](std::int32_t start) -> Build {
    return [start](CaseGraph& c) {
      return slice_update(c.numbers({1, 2, 3, 4}), c.numbers({8, 9}), integers(c, {}, {start}), 0);
    };
  };
  expect(updated(-1), {8, 9, 3, 4});
  expect(updated(1), {1, 8, 9, 4});
  expect(updated(3), {1, 2, 8, 9});
}

TEST_P(Semantics, IntegersTruncateAndWrap) {
  expect([](CaseGraph& c) { return c.numbers({7, -7, 7}) / c.numbers({2, 2, 0}); }, {3, -3, 0}, DType::i32);
  expect([](CaseGraph& c) { return remainder(c.numbers({7, -7, 7}), c.numbers({-2, 2, 0})); }, {1, -1, 0}, DType::i64);
  expect([](CaseGraph& c) { return c.numbers({100, -128}) * 2 / 4; }, {-14, 0}, DType::i8);
  expect([](CaseGraph& c) { return product(c.numbers({2, -3, 5, 7, 11})); }, {-2310}, DType::i64);
  expect([](CaseGraph& c) { return argmin(c.numbers({0, -0x1p31, -0x1p31}), 0); }, {1}, DType::i32);
}

TEST_P(Semantics, IntegerLiteralsAreExact) {
  constexpr std::int64_t odd = (std::int64_t{1} << 53) + 1;
  const Tensor results = result_of([&](CaseGraph& c) {
    const Value one = c.input(Tensor({1}, Shape{1}));
    const Value mixed = select(equal(one + odd, odd + 1), clamp(one, odd, INT64_MAX), std::uint64_t{7});
    return concat({odd - one, one * INT64_MAX, mixed, full(c.graph(), DType::i64, {1}, INT64_MIN + 1)}, 0);
  });
  EXPECT_EQ(results.to_vector<std::int64_t>(), (Shape{odd - 1, INT64_MAX, odd, INT64_MIN + 1}));
}

TEST_P(Semantics, QuotientsThatAreWholeOrHalfwayAreExact) {
  std::vector<float> dividends, divisors, quotients;
  for (int divisor = 1; divisor < 256; ++divisor) {
    for (const float quotient : {1.0F, 3.0F, -7.0F, 0.5F, 25.5F, -127.5F, 4095.0F}) {
      dividends.push_back(quotient * static_cast<float>(divisor));
      divisors.push_back(static_cast<float>(divisor));
      quotients.push_back(quotient);
    }
  }
  const Tensor found = result_of([&](CaseGraph& c) { return c.numbers(dividends) / c.numbers(divisors); });
  EXPECT_TRUE(is_close(found, Tensor({std::ssize(quotients)}, quotients), 0));
}

TEST_P(Semantics, NanIsUnorderedAndWinsExtremes) {
  expect([](CaseGraph& c) { return less_equal(c.numbers({0, 1, 2, NAN}), 1); }, {1, 1, 0, 0});
  expect([](CaseGraph& c) { return not_equal(c.numbers({0, 1, NAN}), 1); }, {1, 0, 1});
  expect([](CaseGraph& c) { return clamp(c.numbers({-5, NAN, 5}), -1, 1); }, {-1, NAN, 1});
  expect([](CaseGraph& c) { return max_pool1d(c.numbers({1, NAN, 2, 3}), 2); }, {NAN, 3});
  expect([](CaseGraph& c) { return argmin(c.numbers({-5, NAN, NAN}), 0); }, {1});
}

TEST_P(Semantics, LogicHasItsTruthTables) {
  const auto table = [](auto op) -> Build {
    return [op](CaseGraph& c) { return op(c.numbers({0, 0, 1, 1}), c.numbers({0, 1, 0, 1})); };
  };
  expect(table(logical_and), {0, 0, 0, 1}, DType::boolean);
  expect(table(logical_or), {0, 1, 1, 1}, DType::boolean);
  expect(table(logical_xor), {0, 1, 1, 0}, DType::boolean);
}

TEST_P(Semantics, ReducingNothingGivesTheIdentity) {
  expect([](CaseGraph& c) { return sum(c.input({2, 0}), 1); }, {0, 0});
  expect([](CaseGraph& c) { return product(c.input({2, 0}), 1); }, {1, 1});
  expect([](CaseGraph& c) { return mean(c.input({2, 0})); }, {NAN});
  expect([](CaseGraph& c) { return max(c.input({2, 0})); }, {-INFINITY});
  expect([](CaseGraph& c) { return min(c.input({2, 0})); }, {127}, DType::i8);
  expect([](CaseGraph& c) { return remainder(min(c.input({2, 0})), 1000); }, {807}, DType::i64);
}

TEST_P(Semantics, HalfPrecisionMeansDoNotOverflow) {
  expect([](CaseGraph& c) { return mean(c.numbers({60000, 60000})); }, {60000}, DType::f16);
  expect([](CaseGraph& c) { return avg_pool1d(c.numbers({60000, 60000}), 2); }, {60000}, DType::f16);
}

TEST_P(Semantics, SoftplusKeepsItsTail) {
  expect([](CaseGraph& c) { return log(softplus(c.numbers({-30, -20}))); }, {-30, -20});
}

TEST(Graphs, OpsThatChangeNothingAddNoNode) {
  Graph graph;
  const Value x = graph.input("x", DType::f16, {2, 3});
  for (const Value& same : {reshape(x, {-1, 3}), transpose(x, {0, 1}), slice(x, 1, 0, 99), crop(x, 0, 0, 2),
                            broadcast_to(x, {2, 3}), cast(x, DType::f16), pad(x, {0}, {0}), concat({x}, 0)}) {
    EXPECT_TRUE(same.is(x));
  }
  EXPECT_EQ(graph.nodes().size(), 1U);
}

TEST(Graphs, AnIntegerLiteralMustFitItsDtype) {
  Graph graph;
  PUMICE_EXPECT_ERROR(graph.input("long", DType::i64, {}) + UINT64_MAX, "add", "i64 cannot hold");
  PUMICE_EXPECT_ERROR(std::int64_t{INT32_MAX} + 1 - graph.input("int", DType::i32, {}), "subtract", "2147483648");
}

TEST(Graphs, EmptyBracesAreNoBias) {
  Graph graph;
  const Value signal = graph.input("signal", DType::f32, {1, 1, 3}), image = unsqueeze(signal, 2);
  EXPECT_EQ(conv1d(signal, signal, {}).shape(), (Shape{1, 1, 1}));
  EXPECT_EQ(conv2d(image, image, {}).shape(), (Shape{1, 1, 1, 1}));
  EXPECT_EQ(conv_transpose1d(signal, signal, {}).shape(), (Shape{1, 1, 5}));
  EXPECT_EQ(conv_transpose2d(image, image, {}).shape(), (Shape{1, 1, 1, 5}));
}

TEST(Graphs, AMatrixIsNeverBroadcastOverABatch) {
  Graph graph;
  const Value w = graph.input("w", DType::f32, {4, 5});
  const Value y = matmul(graph.input("x", DType::f32, {2, 3, 4}), w);
  const Node product = y.node().input(0).node();
  EXPECT_EQ(y.shape(), (Shape{2, 3, 5}));
  EXPECT_EQ(product.input(0).shape(), (Shape{6, 4}));
  EXPECT_TRUE(product.input(1).is(w));
}

}  // namespace
}  // namespace pumice::test
