#include "core/check.h"
#include "passes/graph/passes.h"
#include "passes/graph/rewriter.h"

namespace pumice::passes {
namespace {

ir::ConstantPtr weight_for(const Node& param, const std::shared_ptr<const WeightSource>& source) {
  const std::string& name = param.name();
  const TensorType& wanted = param.output().type();
  PUMICE_CHECK(source != nullptr, "compile: the graph has a param '{}', but no weights were given", name);
  PUMICE_CHECK(source->contains(name), "compile: the weights have no tensor named '{}' ({})", name, to_string(wanted));
  const TensorType stored = source->type(name);
  const bool convertible = stored.dtype == wanted.dtype || (is_float(stored.dtype) && is_float(wanted.dtype));
  PUMICE_CHECK(stored.shape == wanted.shape && convertible, "compile: tensor '{}' is {}, but the graph needs {}", name,
               to_string(stored), to_string(wanted));

  const auto load = [source, name, stored] {
    Tensor tensor = source->read(name);
    PUMICE_CHECK(tensor.type() == stored, "compile: tensor '{}' was declared as {}, but read as {}", name,
                 to_string(stored), to_string(tensor.type()));
    return tensor;
  };
  const auto weight = std::make_shared<const ir::Constant>(ir::Constant{"'" + name + "'", stored, load});
  return wanted.dtype == DType::f32 ? weight : ir::converted(weight, wanted.dtype);
}

}  // namespace

Graph bind_params(const Graph& graph, const std::shared_ptr<const WeightSource>& source) {
  Rewriter rewriter(graph);
  return rewriter.run([&](const Node& node, const std::vector<Value>& inputs) -> std::vector<Value> {
    if (ir::op_of(node) != ir::Op::param) return rewriter.copy(node, inputs);
    return {ir::append_constant(rewriter.graph(), weight_for(node, source), node.output().dtype())};
  });
}

}  // namespace pumice::passes
