// What the passes promise to backends and to ops.

#include <pumice/backend.h>
#include <pumice/pumice.h>

#include <algorithm>

#include "ir/ir.h"
#include "support/devices.h"
#include "support/tensors.h"

namespace pumice {
namespace {

/// Keeps the composites that a rule accepts, and runs nothing.
class ChoosyBackend final : public Backend {
 public:
  explicit ChoosyBackend(std::function<bool(const Node&)> rule) : rule_(std::move(rule)) {}
  DeviceInfo info() const override { return {}; }
  std::shared_ptr<Buffer> allocate(std::size_t) override { return {}; }
  bool supports(const Node& node) const override { return rule_(node); }
  std::unique_ptr<Program> compile(const Graph&, const CompileOptions&, WeightCache&) override { return {}; }

 private:
  std::function<bool(const Node&)> rule_;
};

/// The composites that a backend gets at f16 precision, if it has kernels for `dtype` alone.
std::vector<Node> composites_for(const Graph& graph, DType dtype) {
  const auto rule = [dtype](const Node& node) { return node.output().dtype() == dtype && node.op() != "linear"; };
  const Device device(std::make_shared<ChoosyBackend>(rule));
  std::vector<Node> nodes = compile(graph, device, {.precision = Precision::f16}).graph().nodes();
  std::erase_if(nodes, [](const Node& node) { return node.is_primitive(); });
  for (const Node& node : nodes) EXPECT_EQ(node.output().dtype(), dtype) << node.op();
  return nodes;
}

TEST(Contracts, ABackendIsAskedAboutTheNodeThatItGets) {
  Graph graph;
  const Value x = graph.input("x", DType::f32, {1, 1, 8, 8});
  graph.output("y", gelu(linear(attention(x, x, x), graph.input("w", DType::f32, {8, 8}))));
  const std::vector<Node> in_f16 = composites_for(graph, DType::f16);
  ASSERT_EQ(in_f16.size(), 2);
  EXPECT_EQ(in_f16[0].op(), "attention");
  EXPECT_EQ(in_f16[1].op(), "gelu");
  EXPECT_EQ(std::ranges::count(composites_for(graph, DType::f32), "attention", &Node::op), 0);
}

std::vector<Value> negated_and_largest(const std::vector<Value>& inputs, const Attributes&,
                                       const std::vector<TensorType>&) {
  return {-inputs[0], argmax(inputs[0], 0), abs(inputs[0])};
}

TEST(Contracts, PassesTakeNodesWithSeveralResults) {
  static constexpr ir::OpDef three_results{ir::Op::other, "three", nullptr, negated_and_largest, ir::Half::always};
  Graph graph;
  const Value x = graph.input("x", DType::f32, {2});
  const auto three = [&] { return ir::append(three_results, {x}, {}, {x.type(), {DType::i32, {}}, x.type()}); };
  graph.output("index", three()[1]);
  graph.output("magnitude", three()[2]);

  const std::vector<Node> kept = composites_for(graph, DType::f16);
  ASSERT_EQ(kept.size(), 1);
  EXPECT_EQ(kept[0].output(1).dtype(), DType::i32);
  EXPECT_EQ(kept[0].output(2).dtype(), DType::f16);

  Session session(compile(graph, test::reference_device(), {.precision = Precision::f16}));
  const NamedTensors results = session.run({{"x", Tensor({2}, {-2049, 3})}});
  EXPECT_EQ(results.at("index").to_vector<int>(), std::vector{1});
  EXPECT_EQ(results.at("magnitude").to_vector<float>(), (std::vector<float>{2048, 3}));
}

}  // namespace
}  // namespace pumice
