#include <cmath>
#include <numbers>

#include "ops/known_values.h"

namespace pumice::test {
namespace {

constexpr float ln2 = std::numbers::ln2_v<float>;

class CrossEntropy : public KnownValuesTest {
 protected:
  static Build dense(std::vector<float> logits, std::vector<float> targets, CrossEntropyOptions options = {}) {
    return [=](CaseGraph& c) { return softmax_cross_entropy(c.numbers(logits), c.numbers(targets), options); };
  }

  static Build by_class(std::vector<float> logits, std::vector<std::int64_t> classes,
                        CrossEntropyOptions options = {}) {
    return [=](CaseGraph& c) {
      const Value labels = c.input(Tensor({std::ssize(classes)}, classes));
      return softmax_cross_entropy(shaped(c, {labels.dim(0), -1}, logits), labels, options);
    };
  }

  /// Checks a row as it is, and behind so many masked classes that the kernels for wide rows run.
  static void expect_at_every_width(const std::vector<float>& logits, const std::vector<float>& targets, float loss,
                                    const std::vector<DType>& dtypes = f32_and_f16) {
    for (const int masked : {0, 997, 51286}) {
      SCOPED_TRACE(masked);
      std::vector<float> row = logits, labels = targets;
      row.insert(row.begin(), masked, -INFINITY);
      labels.insert(labels.begin(), masked, 0);
      expect_values(dense(row, labels), {loss}, dtypes);
    }
  }
};
PUMICE_TEST_ON_EVERY_DEVICE(CrossEntropy);

TEST_P(CrossEntropy, LargeEqualLogits) {
  expect_at_every_width({1e8, 1e8}, {1, 0}, ln2, {DType::f32});
  expect_values(by_class({1e8, 1e8}, {1}, {.label_smoothing = 0.1}), {ln2}, {DType::f32});
}

TEST_P(CrossEntropy, ALargeOffset) {
  expect_at_every_width({1e6 + 2, 1e6 - 1}, {1, 0}, 0.04858735F, {DType::f32});
  expect_at_every_width({-1e6 + 2, -1e6 - 1}, {0.25, 0.75}, 2.29858735F, {DType::f32});
  expect_values(by_class({1e6 + 2, 1e6 - 1}, {0}), {0.04858735F}, {DType::f32});
  expect_values(dense({1e6 + 2, 1e6 - 1}, {1, 0}, {.label_smoothing = 0.1}), {0.19858735F}, {DType::f32});
}

TEST_P(CrossEntropy, TheRoundingOfSoftLabelsIsNotMagnified) {
  for (const int classes : {10, 1000, 51289}) {
    const auto count = static_cast<float>(classes);
    expect_values(dense(std::vector<float>(classes, 1e8), std::vector<float>(classes, 1 / count)), {std::log(count)},
                  {DType::f32});
  }
}

TEST_P(CrossEntropy, AZeroTargetOnAMaskedLogitAddsNothing) {
  expect_at_every_width({-INFINITY, 0, 0}, {0, 0.5, 0.5}, ln2);
  expect_values(by_class({-INFINITY, 0, 0}, {2}), {ln2});
}

TEST_P(CrossEntropy, ATargetOnAMaskedLogitIsInfinite) {
  expect_at_every_width({-INFINITY, 0}, {0.5, 0.5}, INFINITY);
  expect_values(by_class({-INFINITY, 0}, {0}), {INFINITY});
}

TEST_P(CrossEntropy, ANanLogitIsNotHidden) { expect_at_every_width({1, NAN, 0}, {1, 0, 0}, NAN); }

TEST_P(CrossEntropy, TargetsNeedNotSumToOne) { expect_at_every_width({1, 2}, {1, 1}, -0.6867383F); }

TEST_P(CrossEntropy, AnIgnoredRowIsNeverRead) {
  expect_values(by_class({-INFINITY, -INFINITY, 0, 0}, {-100, 0}), {0, ln2});
  expect_values(by_class({NAN, 1, 0, 0}, {1, 0}, {.ignore_index = 1, .reduction = Reduction::mean}), {ln2});
}

TEST_P(CrossEntropy, EveryRowIgnored) {
  expect_values(by_class({1, 2, 3, 4}, {-100, -100}, {.reduction = Reduction::sum}), {0});
  expect_values(by_class({1, 2, 3, 4}, {-100, -100}, {.reduction = Reduction::mean}), {NAN});
}

TEST_P(CrossEntropy, SmoothingWithAnIgnoredRow) {
  const CrossEntropyOptions options{.ignore_index = -1, .reduction = Reduction::mean, .label_smoothing = 0.1};
  expect_values(by_class({1, 2, 3, 0, 0, 0}, {2, -1}, options), {0.5076059F});
}

TEST_P(CrossEntropy, AClassOutOfRangeGivesNanForItsRow) {
  const std::vector<std::int64_t> classes{-4, 2, 1, 2'000'000'000, std::int64_t{1} << 32};
  expect_values(by_class(std::vector<float>(10), classes, {.ignore_index = -1}), {NAN, NAN, ln2, NAN, NAN});
}

TEST_P(CrossEntropy, HalfPrecisionIsSummedInF32) {
  // An f16 sum of ones would stop at 2048.
  expect_values(by_class(std::vector<float>(51289, 60000), {7}), {std::log(51289.0F)}, {DType::f16});
}

}  // namespace
}  // namespace pumice::test
