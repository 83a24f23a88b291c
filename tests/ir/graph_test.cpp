#include <pumice/pumice.h>

#include "ir/ir.h"
#include "support/errors.h"

namespace pumice {
namespace {

TEST(GraphBuilder, RejectsBadNamesAndShapes) {
  Graph graph("net");
  const Value x = graph.input("x", DType::f32, {2, 3});
  PUMICE_EXPECT_ERROR(graph.input("", DType::f32, {}), "input", "empty");
  PUMICE_EXPECT_ERROR(graph.param("", DType::f32, {}), "param", "empty");
  PUMICE_EXPECT_ERROR(graph.state("x", DType::f32, {}), "state", "'net'", "'x'");
  PUMICE_EXPECT_ERROR(graph.output("x", x), "output", "'x'");
  PUMICE_EXPECT_ERROR(graph.input("y", DType::f32, {2, -3}), "input 'y'", "[2, -3]");
  PUMICE_EXPECT_ERROR(x.dim(-3), "f32[2, 3]", "axis -3");
  EXPECT_EQ(graph.nodes().size(), 1) << "a refused call adds nothing";
}

TEST(GraphBuilder, RejectsValuesFromElsewhere) {
  Graph graph("first"), other("second");
  const Value x = graph.input("x", DType::f32, {2}), y = other.input("y", DType::f32, {2});
  PUMICE_EXPECT_ERROR(x + y, "add", "'first'", "'second'");
  PUMICE_EXPECT_ERROR(graph.output("z", y), "output", "'second'");
  PUMICE_EXPECT_ERROR(graph.output("z", Value()), "output", "empty");
  PUMICE_EXPECT_ERROR(Value().shape(), "empty");
}

TEST(GraphBuilder, UpdatesEachStateOnceWithItsOwnType) {
  Graph graph;
  const Value state = graph.state("s", DType::f32, {2});
  PUMICE_EXPECT_ERROR(graph.update(-state, state), "negate", "not a state");
  PUMICE_EXPECT_ERROR(graph.update(state, cast(state, DType::i32)), "'s'", "f32[2]", "i32[2]");
  graph.update(state, -state);
  PUMICE_EXPECT_ERROR(graph.update(state, state), "'s'", "already");
}

TEST(GraphBuilder, AValueKeepsItsGraphAndAConstantItsContents) {
  Tensor source({2}, {1, 2});
  const Value constant = Graph("brief").constant(source);
  source.mutable_values<float>()[0] = 9;
  EXPECT_EQ(constant.graph().name(), "brief");
  EXPECT_EQ(constant.node().constant().to_vector<float>(), (std::vector<float>{1, 2}));
}

TEST(Nodes, ConstantsShareANameOnlyWithEqualContents) {
  Graph graph;
  const auto name_of = [&](const Tensor& tensor) { return graph.constant(tensor).node().name(); };
  const std::string zeros = name_of(Tensor(DType::f32, {2, 3}));
  EXPECT_EQ(name_of(Tensor(DType::f32, {2, 3})), zeros);
  EXPECT_NE(name_of(Tensor(DType::f32, {3, 2})), zeros);
  EXPECT_NE(name_of(Tensor(DType::i32, {2, 3})), zeros);
  EXPECT_NE(name_of(Tensor({2, 3}, {0, 0, 0, 0, 0, -0.0F})), zeros);
}

TEST(Nodes, SayWhatTheyLack) {
  const Node node = transpose(Graph().input("x", DType::f32, {2, 3}), 0, 1).node();
  EXPECT_EQ(node.attributes().integers("order"), (Shape{1, 0}));
  PUMICE_EXPECT_ERROR(node.attributes().real("order"), "'order'", "order=[1, 0]");
  PUMICE_EXPECT_ERROR(node.input(1), "transpose", "input 1");
  PUMICE_EXPECT_ERROR(node.output(-1), "transpose", "output -1");
  PUMICE_EXPECT_ERROR(node.constant(), "transpose", "not a constant");
}

TEST(Printer, ListsNodesThenUpdatesAndOutputs) {
  Graph graph("net");
  const Value x = transpose(graph.input("x", DType::f16, {2, 3}), 0, 1);
  graph.output("y", x + graph.param("w", DType::f16, {3, 2}));
  const Value state = graph.state("s", DType::f32, {});
  graph.update(state, graph.constant(Tensor(Shape{}, {0.5F})));
  EXPECT_EQ(graph.to_string(), R"(graph net
  %0 = input "x" : f16[2, 3]
  %1 = transpose(%0) {order=[1, 0]} : f16[3, 2]
  %2 = param "w" : f16[3, 2]
  %3 = add(%1, %2) : f16[3, 2]
  %4 = state "s" : f32[]
  %5 = constant 0.5 : f32[]
  update "s" = %5
  output "y" = %3
)");
}

TEST(Verifier, RefusesANodeOfTheWrongType) {
  const Value x = Graph().input("x", DType::f32, {2});
  PUMICE_EXPECT_ERROR(ir::append(ir::definition_of((-x).node()), {x}, {}, {{DType::f32, {3}}}), "negate");
}

TEST(Verifier, ChecksEveryNodeAgainAfterThePasses) {
  // Its check holds as written, and fails once the operand is folded.
  static constexpr ir::OpDef picky{
      ir::Op::other, "picky", [](const std::vector<Value>& inputs, const Attributes&, const std::vector<TensorType>&) {
        if (inputs[0].node().op() == "constant") throw Error(ErrorKind::invalid_argument, "picky: a constant");
      }};
  Graph graph;
  const Value operand = -graph.constant(Tensor({1}, {1}));
  graph.output("y", ir::append(picky, {operand}, {}, {operand.type()})[0]);
  PUMICE_EXPECT_ERROR(compile(graph, Device::open("reference")), "picky: a constant");
}

}  // namespace
}  // namespace pumice
