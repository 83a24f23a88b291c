#include <pumice/ops.h>

#include <algorithm>

#include "passes/graph/passes.h"
#include "passes/graph/rewriter.h"

namespace pumice::passes {
namespace {

/// In channels-last order a window's row is one run of memory, so a 1-D convolution needs no copy of its windows.
Value windows_times_filters(const Value& x, const Value& w, const Attributes& attributes) {
  const Shape& stride = attributes.integers("stride");
  const Shape& padding = attributes.integers("padding");
  const Shape& dilation = attributes.integers("dilation");
  const std::int64_t groups = attributes.integer("groups");
  const std::int64_t filters = w.dim(0) / groups;
  const std::int64_t taps = w.dim(2) * w.dim(3);

  Value cells = pad(transpose(x, {0, 2, 3, 1}), {padding[0], padding[1], 0}, {padding[2], padding[3], 0});
  cells = unfold(unfold(cells, 1, w.dim(2), stride[0], dilation[0]), 2, w.dim(3), stride[1], dilation[1]);
  const Shape result{cells.dim(0), cells.dim(1), cells.dim(2), w.dim(0)};
  const std::int64_t rows = result[0] * result[1] * result[2];

  const Value windows = transpose(reshape(cells, {rows, groups, w.dim(1), taps}), {1, 0, 3, 2});
  const Value kernels = transpose(reshape(w, {groups, filters, w.dim(1), taps}), {0, 3, 2, 1});
  const Value product = matmul(reshape(windows, {groups, rows, -1}), reshape(kernels, {groups, -1, filters}));
  return transpose(reshape(transpose(product, 0, 1), result), {0, 3, 1, 2});
}

}  // namespace

Graph conv_to_matmul(const Graph& graph, const std::function<bool(const Node&)>& chosen) {
  const auto changes = [&](const Node& node) {
    return ir::op_of(node) == ir::Op::conv2d && node.output().type().elements() > 0 && chosen(node);
  };
  if (std::ranges::none_of(graph.nodes(), changes)) return graph;
  Rewriter rewriter(graph);
  return rewriter.run([&](const Node& node, const std::vector<Value>& inputs) -> std::vector<Value> {
    if (!changes(node)) return rewriter.copy(node, inputs);
    return {windows_times_filters(inputs[0], inputs[1], node.attributes())};
  });
}

}  // namespace pumice::passes
