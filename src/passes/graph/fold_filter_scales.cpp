#include <pumice/ops.h>

#include "passes/graph/passes.h"
#include "passes/graph/rewriter.h"

namespace pumice::passes {
namespace {

/// The [1, C, 1, 1] constant that `value` repeats over an [N, C, H, W] tensor, or an empty value.
Value channel_constant(const Value& value) {
  const Value source = ir::op_of(value) == ir::Op::broadcast ? value.node().input(0) : value;
  const bool is_constant = ir::op_of(viewed_value(source)) == ir::Op::constant;
  return is_constant && source.shape() == Shape{1, value.dim(1), 1, 1} ? source : Value();
}

}  // namespace

Graph fold_filter_scales(const Graph& graph) {
  const std::vector<std::vector<Node>> readers = readers_of(graph);
  const auto is_sole = [&](const Value& value, ir::Op op) {
    return ir::op_of(value) == op && readers[value.id()].size() == 1;
  };
  Rewriter rewriter(graph);
  return rewriter.run([&](const Node& node, const std::vector<Value>& inputs) -> std::vector<Value> {
    // In 16 bits the scaled filters would round again, and might overflow.
    const bool is_scaling =
        ir::op_of(node) == ir::Op::multiply && node.output().rank() == 4 && node.output().dtype() == DType::f32;
    for (int i = 0; i < 2 && is_scaling; ++i) {
      const Value scale = channel_constant(node.input(1 - i));
      Value sums = node.input(i), bias;
      if (is_sole(sums, ir::Op::add)) bias = channel_constant(sums.node().input(1));
      if (bias) sums = sums.node().input(0);
      if (!scale || !is_sole(sums, ir::Op::conv2d)) continue;
      const Node conv = sums.node();
      if (ir::op_of(viewed_value(conv.input(1))) != ir::Op::constant) continue;
      const Value filters = rewriter[conv.input(1)] * reshape(rewriter[scale], {scale.dim(1), 1, 1, 1});
      const Value scaled = rewriter.copy(conv, {rewriter[conv.input(0)], filters})[0];
      return {bias ? scaled + rewriter[bias] * rewriter[scale] : scaled};
    }
    return rewriter.copy(node, inputs);
  });
}

}  // namespace pumice::passes
