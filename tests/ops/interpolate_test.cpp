#include <cmath>
#include <cstring>
#include <map>
#include <numeric>

#include <pumice/safetensors.h>

#include "ops/interpolation_taps.h"
#include "ops/known_values.h"

namespace pumice::test {
namespace {

constexpr InterpolateOptions half_pixel{.align_corners = false};
constexpr InterpolateOptions nearest_aligned{.mode = Interpolation::nearest};
constexpr InterpolateOptions torch_nearest{.mode = Interpolation::nearest, .align_corners = false};
constexpr InterpolateOptions torch_nearest_exact{.mode = Interpolation::nearest_exact};

std::vector<float> ramp(std::size_t length) {
  std::vector<float> values(length);
  std::iota(values.begin(), values.end(), 0.0F);
  return values;
}

/// PyTorch's picks for lengths below 200.
class NearestPicks {
 public:
  using Lengths = std::pair<int, int>;

  explicit NearestPicks(bool exact) : half_steps_(exact ? 1 : 0) {
    const Tensor table =
        open_safetensors("tests/data/ops/nearest_ties.safetensors")->read(exact ? "nearest_exact" : "nearest");
    const std::span<const std::uint8_t> rows = table.values<std::uint8_t>();
    for (std::size_t i = 0; i < rows.size(); i += 4) ties[{rows[i], rows[i + 1]}][rows[i + 2]] = rows[i + 3];
  }

  std::vector<float> of(int in, int out) const {
    std::vector<float> picks(out);
    for (int j = 0; j < out; ++j) {
      const int pick = (2 * j + half_steps_) * in / (2 * out);
      picks[j] = static_cast<float>(pick);
    }
    if (const auto found = ties.find({in, out}); found != ties.end()) {
      for (const auto& [j, pick] : found->second) picks[j] = pick;
    }
    return picks;
  }

  /// Where they depart from exact arithmetic.
  std::map<Lengths, std::map<int, float>> ties;

 private:
  int half_steps_;
};

class Interpolate : public KnownValuesTest {
 protected:
  static Build of(std::vector<float> x, std::int64_t length, InterpolateOptions options = {}) {
    return [=](CaseGraph& c) { return interpolate1d(c.numbers(x), length, options); };
  }
};
PUMICE_TEST_ON_EVERY_DEVICE(Interpolate);

TEST_P(Interpolate, ToOneOutput) {
  expect_values(of(ramp(10), 1), {0});
  expect_values(of(ramp(10), 1, half_pixel), {4.5});
  expect_values(of(ramp(10), 1, nearest_aligned), {0});
}

TEST_P(Interpolate, FromOneInput) {
  for (const InterpolateOptions& options : {{}, half_pixel, nearest_aligned, torch_nearest, torch_nearest_exact}) {
    expect_values(of({7}, 3, options), {7, 7, 7});
  }
}

TEST_P(Interpolate, HasTwoLinearMappings) {
  expect_values(of({0, 4}, 4, half_pixel), {0, 1, 3, 4});
  expect_values(of({0, 3}, 4), {0, 1, 2, 3});
}

TEST_P(Interpolate, HasThreeNearestMappings) {
  expect_values(of(ramp(4), 7, nearest_aligned), {0, 1, 1, 2, 2, 3, 3});
  expect_values(of(ramp(4), 7, torch_nearest), {0, 0, 1, 1, 2, 2, 3});
  expect_values(of(ramp(4), 7, torch_nearest_exact), {0, 0, 1, 2, 2, 3, 3});
}

TEST_P(Interpolate, ALengthSetsTheScale) {
  expect_values([](CaseGraph& c) { return crop(of(ramp(7), 10, half_pixel)(c), 0, 0, 3); }, {0, 0.55F, 1.25F});
}

TEST_P(Interpolate, BreaksTiesAsPyTorchDoes) {
  for (const bool exact : {false, true}) {
    const NearestPicks picks(exact);
    ASSERT_GT(picks.ties.size(), 300U);
    for (auto tie = picks.ties.begin(); tie != picks.ties.end();) {
      std::vector<float> expected;
      const Tensor actual = result_of([&](CaseGraph& c) {
        const Value samples = c.numbers(ramp(200));
        std::vector<Value> parts;
        for (; tie != picks.ties.end() && parts.size() < 50; ++tie) {
          const auto [in, out] = tie->first;
          parts.push_back(interpolate1d(crop(samples, 0, 0, in), out, exact ? torch_nearest_exact : torch_nearest));
          for (const float pick : picks.of(in, out)) expected.push_back(pick);
        }
        return concat(parts, 0);
      });
      ASSERT_TRUE(is_close(actual, Tensor({std::ssize(expected)}, expected), 0))
          << (exact ? "nearest_exact" : "nearest");
    }
  }
}

TEST(InterpolationTaps, PickAsPyTorchDoesForAllLengthsBelow200) {
  for (const ir::Mapping mapping : {ir::Mapping::nearest, ir::Mapping::nearest_exact}) {
    const NearestPicks picks(mapping == ir::Mapping::nearest_exact);
    for (int in = 1; in < 200; ++in) {
      for (int out = 1; out < 200; ++out) {
        int j = 0, wrong = 0;
        for (const float pick : picks.of(in, out)) {
          wrong += ops::interpolation_tap(mapping, in, out, j++).first != static_cast<std::int64_t>(pick) ? 1 : 0;
        }
        ASSERT_EQ(wrong, 0) << in << " to " << out;
      }
    }
  }
}

TEST_P(Interpolate, ANanSpoilsOnlyItsNeighbours) {
  std::vector<float> x = ramp(100);
  x[50] = NAN;
  const std::vector<float> y = result_of(of(x, 200, half_pixel)).to_vector<float>();
  for (int j = 0; j < 200; ++j) EXPECT_EQ(std::isnan(y[j]), j >= 99 && j <= 102) << j;
}

TEST_P(Interpolate, PositionsStayExactOverTwentyMillionSamples) {
  constexpr std::int64_t in = 20'000'000, out = 20'000'777, period = 1000;
  // Neighbours differ by about 1, so an error in a position is as large an error in the value.
  const Tensor pattern = random_tensor({DType::f32, {period}}, 1);
  Tensor x(DType::f32, {in});
  for (std::int64_t i = 0; i < in; i += period)
    std::memcpy(&x.mutable_values<float>()[i], pattern.data(), pattern.bytes());
  const auto sample = [&](std::int64_t i) { return pattern.values<float>()[std::min(i, in - 1) % period]; };

  for (const bool aligned : {true, false}) {
    const Tensor y =
        result_of([&](CaseGraph& c) { return interpolate1d(c.input(x), out, {.align_corners = aligned}); });
    for (std::int64_t j = out - 1; j > 0; j -= 9973) {
      const auto step = static_cast<double>(j);
      const double position = aligned ? step * (in - 1) / (out - 1) : (step + 0.5) * in / out - 0.5;
      const auto first = static_cast<std::int64_t>(position);
      const double expected =
          std::lerp(double{sample(first)}, double{sample(first + 1)}, position - std::floor(position));
      ASSERT_NEAR(y.values<float>()[j], expected, 2e-6) << "output " << j << (aligned ? ", aligned" : ", half-pixel");
    }
    EXPECT_EQ(y.values<float>().back(), sample(in - 1));
  }
}

TEST(InterpolateLowering, AnEqualLengthAddsNoNode) {
  Graph graph;
  const Value x = graph.input("x", DType::f32, {2, 9});
  EXPECT_TRUE(interpolate1d(x, 9).is(x));
  EXPECT_EQ(graph.nodes().size(), 1U);
}

Executable lowered_interpolation(std::int64_t in, std::int64_t out) {
  Graph graph;
  graph.output("y", interpolate1d(graph.input("x", DType::f32, {3, in}), out));
  return compile(graph, reference_device(), {.force_decomposition = true});
}

TEST(InterpolateLowering, AShortSignalMeetsOneMatrix) {
  const std::vector<Node> products = nodes_named(lowered_interpolation(16, 25), "matmul");
  ASSERT_EQ(products.size(), 1U);
  EXPECT_EQ(products[0].input(1).shape(), (Shape{16, 25}));
}

TEST(InterpolateLowering, ALongSignalTakesLinearTimeAndMemory) {
  for (const auto& [in, out] : {std::pair{30720, 61440}, {61440, 30720}, {1'000'000, 100}, {100, 100'000}}) {
    const Executable program = lowered_interpolation(in, out);
    ASSERT_EQ(nodes_named(program, "matmul").size(), 1U);
    EXPECT_LE(nodes_named(program, "matmul")[0].input(0).dim(-1), 16);
    for (const Node& node : program.graph().nodes()) EXPECT_LE(node.output().type().elements(), 16 * (in + out));
  }
}

}  // namespace
}  // namespace pumice::test
