// Binding, folding, cutting and refusing.

#include <algorithm>

#include "onnx/models.h"

namespace pumice::onnx::writer {
namespace {

Names op_names(const Graph& graph) {
  Names names;
  for (const Node& each : graph.nodes()) names.push_back(each.op());
  return names;
}

Bytes two_batches() {
  return input("a", f32, {"batch", "2"}) + input("b", f32, {"batch", "2"}) + node("Add", {"a", "b"}, {"y"}) +
         output("y");
}

TEST(OnnxDimensions, ComeFromNamesOrFromAnyExample) {
  const Model sum = parse(two_batches());
  EXPECT_EQ(sum.graph({.dimensions = {{"batch", 5}}}).outputs()[0].value.shape(), (Shape{5, 2}));
  EXPECT_EQ(sum.graph({.examples = {{"b", Tensor(DType::f32, {3, 2})}}}).inputs()[0].value.shape(), (Shape{3, 2}));
}

TEST(OnnxDimensions, MistakesAreNamed) {
  const auto refused = [](const std::string& part, const ImportOptions& options) {
    return is_refused(two_batches(), ErrorKind::invalid_argument, part, options);
  };
  const Tensor three_rows(DType::f32, {3, 2});
  EXPECT_TRUE(refused("not bound: 'batch'. Give their sizes, or tensors for the inputs 'a' [batch, 2], 'b'", {}));
  EXPECT_TRUE(refused("no input has a dimension named 'bach'", {.dimensions = {{"bach", 1}}}));
  EXPECT_TRUE(refused("is 3 in input 'a', but 4 elsewhere", {{{"batch", 4}}, {{"a", three_rows}}}));
  EXPECT_TRUE(refused("no input 'c'; its inputs are 'a', 'b'", {.examples = {{"c", three_rows}}}));
  EXPECT_TRUE(refused("[batch, 2], but it was given [2, 3]", {.examples = {{"a", three_rows.reshaped({2, 3})}}}));
}

TEST(OnnxDimensions, AGivenTensorWinsOverAReusedName) {
  const Bytes graph = input("image", f32, {"?", "3", "?", "?"}) + input("a", f32, {"n"}) + input("b", f32, {"n"}) +
                      input("extra", f32, {"?"}) + output("image");
  ImportOptions options{.examples = {{"image", Tensor(DType::f32, {1, 3, 4, 5})},
                                     {"a", Tensor(DType::f32, {6})},
                                     {"b", Tensor(DType::f32, {7})}}};
  EXPECT_TRUE(is_refused(graph, ErrorKind::invalid_argument,
                         "'?' has the sizes 1, 4, 5 in the given tensors: give a tensor for input 'extra'", options));
  options.dimensions = {{"?", 8}};
  std::vector<Shape> shapes;
  for (const NamedValue& each : parse(graph).graph(options).inputs()) shapes.push_back(each.value.shape());
  EXPECT_EQ(shapes, (std::vector<Shape>{{1, 3, 4, 5}, {6}, {7}, {8}}));
}

TEST(OnnxFolding, ShapeArithmeticLeavesNoNodes) {
  const Model flatten = parse(input("x", f32, {"n", "3", "4"}) + integers("zero", {0}) + integers("rest", {-1, 2}) +
                              integers("two", {2}) + node("Shape", {"x"}, {"shape"}) +
                              node("Gather", {"shape", "zero"}, {"n"}) + node("Mul", {"n", "two"}, {"rows"}) +
                              node("Concat", {"rows", "rest"}, {"wanted"}, integer_attribute("axis", 0)) +
                              node("Reshape", {"x", "wanted"}, {"y"}) + output("y"));
  const Graph graph = flatten.graph({.dimensions = {{"n", 5}}});
  EXPECT_EQ(op_names(graph), (Names{"input", "reshape"}));
  EXPECT_EQ(graph.outputs()[0].value.shape(), (Shape{10, 3, 2}));
}

TEST(OnnxFolding, AnInputThatDecidesAShapeBecomesAConstant) {
  const Bytes graph = input("x", f32, {"1"}) + input("n", i64, {"1"}) + node("Expand", {"x", "n"}, {"wide"}) +
                      node("Cast", {"n"}, {"real"}, integer_attribute("to", f32)) +
                      node("Mul", {"wide", "real"}, {"y"}) + output("y");
  EXPECT_TRUE(is_refused(graph, ErrorKind::invalid_argument, "the values of input 'n' decide"));
  const ImportOptions options{.examples = {{"x", Tensor({1}, {2})}, {"n", Tensor({1}, std::vector<std::int64_t>{3})}}};
  ImportReport report;
  EXPECT_EQ(parse(graph).graph(options, report).inputs().size(), 1);
  ASSERT_EQ(report.notices.size(), 1);
  EXPECT_TRUE(report.notices[0].starts_with("the values of input 'n' decide")) << report.notices[0];
  EXPECT_EQ(run(parse(graph), options), (Floats{6, 6, 6}));
}

TEST(OnnxFolding, ALongChainNeedsNoDeepStack) {
  constexpr int links = 20'000;
  Bytes graph = integers("0", {2});
  for (int i = 0; i < links; ++i) graph += node("Neg", {std::to_string(i)}, {std::to_string(i + 1)});
  EXPECT_EQ(run(parse(graph + node("ConstantOfShape", {std::to_string(links)}, {"y"}) + output("y"))), (Floats{0, 0}));
}

TEST(OnnxFolding, IfTakesOneBranchWhichSeesTheOuterTensors) {
  const Bytes branches =
      graph_attribute("then_branch", node("Neg", {"inner"}, {"r"}) + output("r")) +
      graph_attribute("else_branch", floats("k", {1, 2}) + node("Add", {"inner", "k"}, {"r"}) + output("r"));
  const Model choice = parse(input("c", boolean, {}) + floats("w", {3, 4}) + node("Abs", {"w"}, {"inner"}) +
                             node("If", {"c"}, {"y"}, branches) + output("y"));
  EXPECT_EQ(run(choice, {.constants = {{"c", Tensor(Shape{}, {1}).to(DType::boolean)}}}), (Floats{-3, -4}));
  EXPECT_EQ(run(choice, {.constants = {{"c", Tensor(Shape{}, {0}).to(DType::boolean)}}}), (Floats{4, 6}));
}

TEST(OnnxIdioms, AnExportedLayerNormAndGeluAreWholeAgain) {
  for (const std::string name : {"text_opset14", "text_dynamo_opset18"}) {
    const Model encoder("tests/data/onnx/" + name + "/model.onnx");
    const Names ops = op_names(encoder.graph({.dimensions = {{"batch", 2}, {"length", 7}}}));
    EXPECT_EQ(std::ranges::count(ops, "layer_norm"), 2) << name;
    EXPECT_EQ(std::ranges::count(ops, "gelu"), 1) << name;
    EXPECT_EQ(std::ranges::count(ops, "erf"), 0) << name;
  }
}

TEST(OnnxIdioms, LookalikesAreLeftAlone) {
  const auto gate = [](const std::string& gated) {
    return parse(floats("a", {0, 0}) + floats("b", {2, 4}) + node("Sigmoid", {"a"}, {"s"}) +
                 node("Mul", {"s", gated}, {"y"}) + output("y"));
  };
  EXPECT_EQ(op_names(gate("a").graph()), (Names{"param", "silu"}));
  EXPECT_EQ(run(gate("b")), (Floats{1, 2}));

  const Bytes down_columns = integers_attribute("axes", {0});
  const Bytes norm = initializer("x", f32, {2, 2}, raw_data(bytes_of(Floats{0, 2, 6, 8}))) + floats("two", {2}) +
                     floats("epsilon", {7}) + floats("gain", {4, 4}) + floats("bias", {0, 0}) +
                     node("ReduceMean", {"x"}, {"m"}, down_columns) + node("Sub", {"x", "m"}, {"d"}) +
                     node("Pow", {"d", "two"}, {"p"}) + node("ReduceMean", {"p"}, {"v"}, down_columns) +
                     node("Add", {"v", "epsilon"}, {"e"}) + node("Sqrt", {"e"}, {"s"}) +
                     node("Div", {"d", "s"}, {"n"}) + node("Mul", {"n", "gain"}, {"g"}) +
                     node("Add", {"g", "bias"}, {"y"}) + output("y");
  EXPECT_EQ(run(parse(norm, 13)), (Floats{-3, -3, 3, 3}));
}

TEST(OnnxIdioms, AttentionIsWholeOnlyWithItsSoftmaxOverTheKeys) {
  const auto matrix = [](const std::string& name, const Floats& values) {
    return initializer(name, f32, {2, 2}, raw_data(bytes_of(values)));
  };
  const auto attend = [&](int axis) {
    // The scores are [[0, 0], [-200, 0]].
    return parse(matrix("q", {0, 0, -400, 0}) + matrix("k", {1, 0, 0, 1}) + matrix("v", {2, 4, 6, 8}) +
                 floats("two", {2}) + node("MatMul", {"q", "k"}, {"s"}) + node("Div", {"s", "two"}, {"t"}) +
                 node("Softmax", {"t"}, {"p"}, integer_attribute("axis", axis)) + node("MatMul", {"p", "v"}, {"y"}) +
                 output("y"));
  };
  EXPECT_EQ(std::ranges::count(op_names(attend(1).graph()), "attention"), 1);
  EXPECT_EQ(run(attend(1)), (Floats{4, 6, 6, 8}));
  EXPECT_EQ(run(attend(0)), (Floats{5, 8, 3, 4}));
}

TEST(OnnxFolding, ALargeBroadcastOfIndicesIsNotExpanded) {
  const Bytes graph = input("x", f32, {"1024", "1024", "128"}) + integers("index", {3}) +
                      integers("shape", {1024, 1024, 128}) + node("Expand", {"index", "shape"}, {"i"}) +
                      node("GatherElements", {"x", "i"}, {"y"}) + output("y");
  EXPECT_EQ(parse(graph).graph().outputs()[0].value.shape(), (Shape{1024, 1024, 128}));
}

TEST(OnnxWeights, AreParamsThatAnInputMayOverride) {
  const Model negated = parse(input("w", f32, {"2"}) + floats("w", {3, 4}) + node("Neg", {"w"}, {"y"}) + output("y"));
  EXPECT_EQ(op_names(negated.graph()), (Names{"param", "negate"}));
  EXPECT_EQ(run(negated), (Floats{-3, -4}));
  EXPECT_EQ(run(negated, {.examples = {{"w", Tensor({2}, {1, 2})}}}), (Floats{-1, -2}));
}

TEST(OnnxWeights, OutliveTheirModel) {
  const auto weights = parse(floats("w", {3, 4}) + output("w")).weights();
  EXPECT_EQ(weights->names(), Names{"w"});
  EXPECT_EQ(weights->read("w").to_vector<float>(), (Floats{3, 4}));
}

TEST(OnnxOutputs, ARepeatedNameGetsASuffix) {
  const Graph graph = parse(input("x", f32, {"1"}) + output("x") + output("x")).graph();
  EXPECT_EQ(graph.outputs().at(0).name, "x:1");
  EXPECT_EQ(graph.outputs().at(1).name, "x:2");
}

Bytes supported_middle() {
  return input("x", f64, {"n"}) + node("Det", {"x"}, {"a"}) + node("Neg", {"a"}, {"b"}) + node("Relu", {"b"}, {"c"}) +
         node("StringSplit", {"c"}, {"y"}) + output("y");
}

TEST(OnnxCut, LeavesOutWhatLiesAroundIt) {
  const ImportOptions options{.examples = {{"a", Tensor({2}, {1, -2})}}, .from = {"a"}, .to = {"c", "b"}};
  EXPECT_EQ(run(parse(supported_middle()), options), (Floats{0, 2}));
  EXPECT_EQ(parse(supported_middle()).graph(options).outputs().at(1).name, "b");
}

TEST(OnnxCut, MistakesAreNamed) {
  const auto refused = [](const std::string& part, const Names& from, const Names& to) {
    return is_refused(supported_middle(), ErrorKind::invalid_argument, part, {.from = from, .to = to});
  };
  EXPECT_TRUE(refused("no tensor named 'd'", {"a"}, {"d"}));
  EXPECT_TRUE(refused("no output of the cut depends on 'c'", {"a", "c"}, {"b"}));
  EXPECT_TRUE(refused("does not declare the type of 'a'", {"a"}, {"b"}));
}

TEST(OnnxRefusal, OneErrorListsEveryUnsupportedOp) {
  const Bytes branch = node("MaxUnpool", {"y"}, {"r"}) + output("r");
  const Bytes graph = supported_middle() + node("Det", {"y"}, {"d"}) +
                      node("Gelu", {"d"}, {"e"}, domain("com.example")) +
                      node("If", {"e"}, {"z"}, graph_attribute("then_branch", branch)) + output("z");
  EXPECT_TRUE(is_refused(graph, ErrorKind::unsupported,
                         "unsupported ops: Det (2 nodes), MaxUnpool, StringSplit, com.example.Gelu"));
}

TEST(OnnxRefusal, NothingIsIgnored) {
  const auto refused = [](const std::string& part, const Bytes& middle) {
    return is_refused(input("x", f32, {"2"}) + middle + output("y"), ErrorKind::unsupported, part);
  };
  EXPECT_TRUE(
      refused("Relu (writing 'y'): attribute 'slope'", node("Relu", {"x"}, {"y"}, integer_attribute("slope", 2))));
  EXPECT_TRUE(refused("operand 1 is not supported", node("Relu", {"x", "x"}, {"y"})));
  EXPECT_TRUE(refused("output 1 is not supported", node("Relu", {"x"}, {"", "y"})));
  EXPECT_TRUE(refused("approximate 'fast'", node("Gelu", {"x"}, {"y"}, text_attribute("approximate", "fast"))));
  EXPECT_TRUE(refused("element type unknown (99)", node("Cast", {"x"}, {"y"}, integer_attribute("to", 99))));
  EXPECT_TRUE(refused("element type float8e4m3fn", initializer("y", float8e4m3fn, {1}, raw_data("a"))));
}

TEST(OnnxRefusal, OpsetsOutsideTheRange) {
  const Bytes graph = input("x", f32, {"2"}) + node("Relu", {"x"}, {"y"}) + output("y");
  for (const int opset : {6, 26}) {
    EXPECT_TRUE(fails_with([&] { parse(graph, opset).graph(); }, ErrorKind::unsupported, "from 7 to 25"));
  }
}

}  // namespace
}  // namespace pumice::onnx::writer
