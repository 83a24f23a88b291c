#include <gtest/gtest.h>
#include <pumice/pumice.h>

#include <algorithm>
#include <cmath>

namespace pumice {
namespace {

class GraphPasses : public testing::Test {
 protected:
  /// Compiles the graph with `result` as its output "y".
  Executable compiled(const Value& result, const CompileOptions& options = {}) {
    if (graph.outputs().empty()) graph.output("y", result);
    return compile(graph, Parameters(cpu, weights), options);
  }

  std::vector<float> run(const Executable& executable) {
    return Session(executable).run({{"x", Tensor({1, 2}, {0, 3})}}).at("y").to_vector<float>();
  }

  /// `x` again, from a matmul.
  Value product() {
    return matmul(pad(x, {0}, {6}), pad(graph.constant(Tensor({2, 2}, {1, 0, 0, 1})), {0, 0}, {6, 0}));
  }

  static std::vector<Node> nodes_named(const Executable& executable, const std::string& op) {
    std::vector<Node> nodes = executable.graph().nodes();
    std::erase_if(nodes, [&](const Node& node) { return node.op() != op; });
    return nodes;
  }

  const Device cpu = Device::open("cpu", {.threads = 1});
  NamedTensors weights;
  Graph graph;
  const Value x = graph.input("x", DType::f32, {1, 2});
};

TEST_F(GraphPasses, DecompositionKeepsWhatTheBackendHasAKernelFor) {
  const Value y = softmax(softplus(x));
  EXPECT_EQ(nodes_named(compiled(y), "softmax").size(), 1);
  EXPECT_EQ(nodes_named(compiled(y), "softplus").size(), 0);
  const Executable forced = compiled(y, {.force_decomposition = true});
  EXPECT_TRUE(std::ranges::all_of(forced.graph().nodes(), &Node::is_primitive));
  EXPECT_NEAR(run(forced)[0], 2 / (3 + std::exp(3.0)), 1e-6);
}

TEST_F(GraphPasses, DuplicatesAndDeadNodesGo) {
  exp(graph.param("absent but unread", DType::f32, {2}));
  const Value y = (x + 1) * (x + 1) - (x + 2);
  EXPECT_EQ(nodes_named(compiled(y), "add").size(), 2);
  EXPECT_EQ(nodes_named(compiled(y, {.optimize = false}), "add").size(), 3);
  EXPECT_EQ(nodes_named(compiled(y), "exp").size(), 0);
  EXPECT_EQ(run(compiled(y)), (std::vector<float>{-1, 11}));
}

TEST_F(GraphPasses, FoldingComputesOnHalfWeightsInTheDeclaredDtype) {
  weights.set("w", Tensor({2, 1}, {2048, 60000}).to(DType::f16));
  const Value w = transpose(graph.param("w", DType::f32, {2, 1}), 0, 1);
  const Executable executable = compiled(x + (w * 2 + 1));
  EXPECT_EQ(nodes_named(executable, "multiply").size(), 0);
  EXPECT_EQ(run(executable), (std::vector<float>{4097, 120004}));
}

TEST_F(GraphPasses, FoldingNeverExpandsALargeBroadcast) {
  const Value ones = full(graph, DType::f32, {1 << 11, 1 << 11}, 1);
  const Executable executable = compiled(x + sum(ones));
  EXPECT_FALSE(nodes_named(executable, "reduce_sum").empty());
  EXPECT_EQ(run(executable), (std::vector<float>{4194304, 4194307}));
}

TEST_F(GraphPasses, FoldingTakesALongChainOfConstants) {
  const Value one = graph.constant(Tensor({1, 2}, {1, 1}));
  Value total = one;
  for (int i = 1; i < 30000; ++i) total = total + one;
  EXPECT_EQ(run(compiled(x + total)), (std::vector<float>{30000, 30003}));
}

TEST_F(GraphPasses, AWeightMayLieBehindALongChainOfViews) {
  weights.set("w", Tensor({3, 2}, {1, 2, 3, 4, 5, 6}));
  Value w = graph.param("w", DType::f32, {3, 2});
  // No strides express this shuffle. Four of them change nothing, and one gives 1 3, 5 2, 4 6.
  for (int i = 0; i < 15001; ++i) w = reshape(transpose(w, 0, 1), {3, 2});
  const Value y = concat({linear(x, w), linear(x, crop(w, 0, 2, 1)), x + crop(w * 2, 0, 1, 1)}, 1);
  EXPECT_EQ(run(compiled(y)), (std::vector<float>{9, 6, 18, 18, 10, 7}));
}

TEST_F(GraphPasses, FoldingDoesNotRepeatWorkThatIsReadTwice) {
  Value doubled = iota(graph, DType::f32, 20000);
  for (int i = 0; i < 40; ++i) doubled = doubled + doubled;
  EXPECT_EQ(run(compiled(x * crop(doubled, 0, 0, 2))), (std::vector<float>{0, 0x3p40F}));
}

TEST_F(GraphPasses, HalfPrecisionCoversMatrixWorkButNotSquaresOrSums) {
  const Value hidden = relu(product() * 1000);
  const Executable executable = compiled(sum(hidden * hidden), {.precision = Precision::f16});
  EXPECT_EQ(nodes_named(executable, "matmul").at(0).output().dtype(), DType::f16);
  EXPECT_EQ(nodes_named(executable, "relu").at(0).output().dtype(), DType::f16);
  EXPECT_EQ(executable.graph().outputs()[0].value.dtype(), DType::f32);
  EXPECT_EQ(run(executable), std::vector<float>{9e6});
}

TEST_F(GraphPasses, HalfPrecisionLeavesAnOuterProduct) {
  const Value angles = matmul(transpose(x, 0, 1), graph.constant(Tensor({1, 1}, {4001})));
  EXPECT_EQ(run(compiled(angles, {.precision = Precision::f16})), (std::vector<float>{0, 12003}));
}

TEST_F(GraphPasses, HalfPrecisionLeavesConstantsThatItCannotHold) {
  const Value y = product();
  const Value mask = graph.constant(Tensor({1, 2}, {-0x1p30F, 0}));
  // Each part goes through a quotient, so that the concatenation stays f32.
  const Value parts =
      concat({(y * 0x1p20) / 2, maximum(y, 0x1p-40) / 2, (y + mask) / 2, pad(y, {1}, {0}, {.value = 0x1p30}) / 2}, 1);
  EXPECT_EQ(run(compiled(parts, {.precision = Precision::f16})),
            (std::vector<float>{0, 0x3p19F, 0x1p-41F, 1.5, -0x1p29F, 1.5, 0x1p29F, 0, 1.5}));
}

TEST_F(GraphPasses, SiblingsMergeWhateverTheirBiasesAndStorage) {
  weights = {{"a", Tensor({1, 2}, {1, 2}).to(DType::f16)}, {"b", Tensor({2, 2}, {1, 2, 3, 4})}};
  const Value a = graph.param("a", DType::f32, {1, 2}), b = graph.param("b", DType::f32, {2, 2});
  const Value bias = graph.constant(Tensor({2}, {10, 20}));
  const Executable executable = compiled(concat({linear(x, a), matmul(x, b) + bias, linear(x, b, bias)}, 1));
  EXPECT_NE(executable.plan().find("matmul 1x5x2 +bias"), std::string::npos) << executable.plan();
  EXPECT_EQ(run(executable), (std::vector<float>{6, 19, 32, 16, 32}));
}

TEST_F(GraphPasses, ADeepGraphCompilesAndRuns) {
  Value y = x;
  for (int i = 0; i < 3000; ++i) y = slice(y, 1, -1, -3, -1) + 1;
  EXPECT_EQ(run(compiled(y)), (std::vector<float>{3000, 3003}));
}

TEST_F(GraphPasses, TheLogHasTheGraphAfterEachPass) {
  const Value y = softplus(product());
  EXPECT_EQ(compiled(y).pass_log(), "");
  const Executable executable = compiled(y, {.precision = Precision::f16, .log_passes = true});
  const std::string& log = executable.pass_log();
  std::size_t at = 0;
  for (const char* text : {"after bind_params", "softplus", "after decompose", "after lower_precision", "f16[1, 2]",
                           "after fold_constants", "after remove_duplicates", "after remove_dead_nodes"}) {
    at = log.find(text, at);
    ASSERT_NE(at, std::string::npos) << text;
  }
  EXPECT_NE(log.find(executable.graph().to_string() + "\nafter watch_overflow", at), std::string::npos);
}

}  // namespace
}  // namespace pumice
