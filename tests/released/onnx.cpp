#include <pumice/onnx.h>
#include <pumice/pumice.h>

#include <algorithm>
#include <fstream>
#include <iterator>

#include "expect.h"

namespace released {
namespace {

CHECK(onnx_models) {
  const std::string path = "tests/data/onnx/vocoder_opset15/model.onnx", middle = "/LeakyRelu_output_0";
  const pm::Tensor x(pm::DType::f32, {1, 4, 3});
  for (const pm::onnx::ImportOptions& options :
       {pm::onnx::ImportOptions{{{"batch", 8}}, {{"a", x}}, {{"b", x}}, {"c"}, {"d"}},
        pm::onnx::ImportOptions{.dimensions = {{"batch", 8}},
        .examples = {{"a", x}},
        .constants = {{"b", x}},
        .from = {"c"},
        .to = {"d"}}}) {
    EXPECT(options.dimensions.at("batch") == 8 && options.examples.contains("a") && options.constants.contains("b"));
    EXPECT(options.from[0] == "c" && options.to[0] == "d");
  }
  const pm::onnx::Model model(path);
  const pm::Graph graph = model.graph({.dimensions = {{"batch", 1}, {"frames", 3}}, .to = {middle}});
  pm::Session session(pm::compile(graph, pm::Parameters(pm::Device::open("reference"), model.weights())));
  const pm::Tensor half = session.run({{"x", x}}).at(middle);
  EXPECT(model.graph({.examples = {{middle, half}}, .from = {middle}}).inputs().at(0).name == middle);
  EXPECT(model.graph({.constants = {{"x", x}}}).inputs().empty());

  std::ifstream file("tests/data/onnx/volume_opset17/model.onnx", std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  EXPECT(pm::onnx::Model::from_bytes(bytes.data(), bytes.size()).graph().outputs().at(0).name == "y0");
  EXPECT(std::ranges::count(pm::onnx::supported_ops(), "Conv") == 1);
}

}  // namespace
}  // namespace released
