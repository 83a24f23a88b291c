#include <pumice/ops.h>

#include <algorithm>
#include <map>

#include "passes/graph/passes.h"
#include "passes/graph/rewriter.h"

namespace pumice::passes {
namespace {

using ir::Op;

/// A product with a constant matrix, and the constant bias that is added to it, if any.
struct Sibling {
  Value weights;  ///< [K, N]
  Value bias;     ///< N entries, under any shape.
  Value result;
};

bool is_constant_view(const Value& value) { return ir::op_of(viewed_value(value)) == Op::constant; }

/// The N entries that `addend` repeats on every row of its last axis, if it is such a constant.
Value bias_in(const Value& addend) {
  const Value row = ir::op_of(addend) == Op::broadcast ? addend.node().input(0) : addend;
  const bool one_row = row.rank() > 0 && row.dim(-1) == addend.dim(-1) && row.type().elements() == row.dim(-1);
  return one_row && is_constant_view(row) ? row : Value();
}

Sibling sibling_at(const Node& product, const std::vector<std::vector<Node>>& readers) {
  Sibling sibling{product.input(1), {}, product.output()};
  Value end = sibling.result;
  const auto only_reader_is = [&](Op op) {
    return readers[end.id()].size() == 1 && ir::op_of(readers[end.id()][0]) == op;
  };
  if (only_reader_is(Op::reshape)) end = readers[end.id()][0].output();
  if (only_reader_is(Op::add) && end.rank() > 0 && end.dim(-1) == sibling.weights.dim(1)) {
    const Node& sum = readers[end.id()][0];
    sibling.bias = bias_in(sum.input(sum.input(0).is(end) ? 1 : 0));
    if (sibling.bias) sibling.result = sum.output();
  }
  return sibling;
}

/// Copies views of constants, which the rewriter may not have reached yet. Each is copied once.
class EarlyCopies {
 public:
  explicit EarlyCopies(Rewriter& rewriter) : rewriter_(rewriter) {}

  Value operator()(Value value) {
    std::vector<Value> views;
    for (; !copies_.contains(value.id()) && ir::is_view(ir::op_of(value)); value = value.node().input(0)) {
      views.push_back(value);
    }
    Value& start = copies_[value.id()];
    if (!start) start = rewriter_.copy(value.node(), {})[0];
    Value copy = start;
    for (auto view = views.rbegin(); view != views.rend(); ++view) {
      copy = copies_[view->id()] = rewriter_.copy(view->node(), {copy})[0];
    }
    return copy;
  }

 private:
  Rewriter& rewriter_;
  std::map<int, Value> copies_;
};

Value joined_product(EarlyCopies& rebuilt, const Value& input, const std::vector<Sibling>& family) {
  std::vector<Value> rows;
  std::vector<Value> biases;
  for (const Sibling& sibling : family) {
    // Weights are nearly always stored as [N, K]; joining them that way moves whole rows.
    const Value weights = rebuilt(sibling.weights);
    rows.push_back(ir::op_of(weights) == Op::transpose ? weights.node().input(0) : transpose(weights, 0, 1));
    biases.push_back(sibling.bias ? reshape(rebuilt(sibling.bias), {-1})
                                  : full(input.graph(), input.dtype(), {weights.dim(1)}, 0));
  }
  return matmul(input, transpose(concat(rows, 0), 0, 1)) + concat(biases, 0);
}

}  // namespace

Graph merge_siblings(const Graph& graph) {
  const std::vector<std::vector<Node>> readers = readers_of(graph);
  std::map<int, std::vector<Sibling>> families;  // By the shared input.
  for (const Node& node : graph.nodes()) {
    if (ir::op_of(node) != Op::matmul || node.output().rank() != 2 || !is_constant_view(node.input(1))) continue;
    if (node.output().type().elements() > 0) families[node.input(0).id()].push_back(sibling_at(node, readers));
  }
  if (std::ranges::all_of(families, [](const auto& family) { return family.second.size() == 1; })) return graph;

  Rewriter rewriter(graph);
  EarlyCopies rebuilt(rewriter);
  std::map<int, Value> parts;  // What replaces each sibling's result.
  return rewriter.run([&](const Node& node, const std::vector<Value>& inputs) -> std::vector<Value> {
    const auto family = ir::op_of(node) == Op::matmul ? families.find(node.input(0).id()) : families.end();
    if (family != families.end() && family->second.size() > 1) {
      const Value joined = joined_product(rebuilt, inputs[0], family->second);
      std::int64_t column = 0;
      for (const Sibling& sibling : family->second) {
        parts[sibling.result.id()] = reshape(crop(joined, 1, column, sibling.weights.dim(1)), sibling.result.shape());
        column += sibling.weights.dim(1);
      }
      families.erase(family);
    }
    const auto part = parts.find(node.output().id());
    return part != parts.end() ? std::vector{part->second} : rewriter.copy(node, inputs);
  });
}

}  // namespace pumice::passes
