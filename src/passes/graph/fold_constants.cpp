#include <algorithm>
#include <mutex>
#include <set>

#include "core/hash.h"
#include "evaluate/evaluate.h"
#include "passes/graph/passes.h"
#include "passes/graph/rewriter.h"

namespace pumice::passes {
namespace {

using ir::ConstantPtr;
using ir::Op;

/// False where the result would take far more memory than its sources, or the host loops too long.
bool worth_folding(const Node& node, const std::vector<Value>& inputs) {
  const Op op = ir::op_of(node);
  const std::int64_t result = node.output().type().elements();
  std::int64_t largest = 0;
  std::int64_t total = 0;
  std::int64_t expanded = 0;  // Evaluation copies a view out in full.
  for (const Value& input : inputs) {
    const std::int64_t source = viewed_value(input).type().elements();
    largest = std::max(largest, source);
    total += source;
    expanded = std::max(expanded, input.type().elements());
  }
  // Left alone, these fuse into their readers.
  if (ir::is_elementwise(op)) return result <= largest;
  constexpr std::int64_t small = 1 << 20;
  if (op == Op::matmul || op == Op::conv2d) return std::max({result, largest, expanded}) <= small;
  return std::max(result, expanded) <= std::max(4 * total, small);
}

/// Keeps a small result, which several constants may be built from.
std::function<Tensor()> remembered(std::function<Tensor()> compute) {
  struct Memo {
    std::mutex mutex;
    bool done = false;
    Tensor value;
  };
  return [memo = std::make_shared<Memo>(), compute = std::move(compute)] {
    const std::scoped_lock lock(memo->mutex);
    if (!memo->done) memo->value = compute();
    memo->done = true;
    return memo->value;
  };
}

/// Whether the result holds each entry of its operands once. A concat of concats may repeat a weight many times.
bool only_repacks(const Node& node) {
  if (ir::is_view(ir::op_of(node))) return node.output().type().elements() == node.input(0).type().elements();
  if (ir::op_of(node) != Op::concat) return false;
  std::set<std::string> keys;
  return std::ranges::all_of(node.inputs(), [&](const Value& part) {
    const ConstantPtr constant = ir::constant_of(viewed_value(part).node());
    return constant != nullptr && keys.insert(constant->key).second;
  });
}

ConstantPtr folded(const Node& node, const std::vector<ConstantPtr>& operands) {
  const Op op = ir::op_of(node);
  TensorType result = node.output().type();
  const DType first = operands[0]->stored.dtype;
  if (op == Op::cast && is_float(first) && is_float(result.dtype)) {
    return result.dtype == DType::f32 ? operands[0] : ir::converted(operands[0], result.dtype);
  }

  // Ops that only move data work on the stored dtype, so f16 weights in an f32 graph stay small.
  const bool keeps_storage = (ir::is_view(op) || op == Op::concat) &&
                             std::ranges::all_of(operands, [&](const auto& c) { return c->stored.dtype == first; });
  if (keeps_storage) result.dtype = first;
  const std::string recipe = node.op() + to_string(result) + node.attributes().to_string();
  std::vector<ConstantPtr> sources;
  sources.reserve(operands.size());
  for (int i = 0; i < std::ssize(operands); ++i) {
    sources.push_back(keeps_storage ? operands[i] : ir::converted(operands[i], node.input(i).dtype()));
  }
  std::function<Tensor()> load = [op, attributes = node.attributes(), sources, result] {
    std::vector<Tensor> inputs;
    inputs.reserve(sources.size());
    for (const ConstantPtr& source : sources) inputs.push_back(source->load());
    return evaluate(op, attributes, inputs, {result})[0];
  };
  constexpr std::int64_t largest_remembered = 1 << 14;
  if (result.elements() <= largest_remembered) load = remembered(std::move(load));
  return std::make_shared<ir::Constant>(ir::derived(recipe, sources, only_repacks(node), result, std::move(load)));
}

/// A transposed convolution's phases each take part of its weight, and the same part at every input size.
/// As constants of their own, those parts count as packings.
Value kept_filters(const Value& filters, const ConstantPtr& contents) {
  const ConstantPtr whole = ir::constant_of(viewed_value(filters).node());
  if (!contents || !whole || contents->stored.elements() >= whole->stored.elements()) return filters;
  ir::Constant part = ir::derived(fingerprint(contents->key), {whole}, true, contents->stored, contents->load);
  part.lazy_loads = contents->lazy_loads;
  return ir::append_constant(filters.graph(), std::make_shared<ir::Constant>(std::move(part)), filters.dtype());
}

}  // namespace

Graph fold_constants(const Graph& graph) {
  Rewriter rewriter(graph);
  std::vector<ConstantPtr> known(graph.value_count());
  return rewriter.run([&](const Node& node, const std::vector<Value>& inputs) -> std::vector<Value> {
    const Op op = ir::op_of(node);
    ConstantPtr& result = known[node.output().id()];
    result = ir::constant_of(node);
    if (ir::is_leaf(op) || !can_evaluate(op) || node.outputs().size() > 1) return rewriter.copy(node, inputs);

    std::vector<ConstantPtr> operands;
    for (const Value& input : node.inputs()) operands.push_back(known[input.id()]);
    if (op == Op::conv2d && !operands[0]) return rewriter.copy(node, {inputs[0], kept_filters(inputs[1], operands[1])});
    if (std::ranges::count(operands, nullptr) > 0) return rewriter.copy(node, inputs);
    if (ir::is_view(op)) {
      // A view may be far larger than its source, so it is never computed early. A very long chain stays unfolded.
      if (operands[0]->lazy_loads < 2 * ir::most_lazy_loads) result = folded(node, operands);
      return rewriter.copy(node, inputs);
    }
    if (!worth_folding(node, inputs)) return rewriter.copy(node, inputs);
    result = ir::shallow(folded(node, operands));
    return {ir::append_constant(rewriter.graph(), result, node.output().dtype())};
  });
}

}  // namespace pumice::passes
