#include <algorithm>
#include <mutex>

#include "core/hash.h"
#include "evaluate/evaluate.h"
#include "passes/graph_passes.h"
#include "passes/rewriter.h"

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
  std::string recipe = node.op() + to_string(result) + node.attributes().to_string();
  std::vector<ConstantPtr> sources;
  for (int i = 0; i < std::ssize(operands); ++i) {
    sources.push_back(keeps_storage ? operands[i] : ir::converted(operands[i], node.input(i).dtype()));
    recipe += '\n' + sources.back()->key;
  }
  std::function<Tensor()> load = [op, attributes = node.attributes(), sources, result] {
    std::vector<Tensor> inputs;
    inputs.reserve(sources.size());
    for (const ConstantPtr& source : sources) inputs.push_back(source->load());
    return evaluate(op, attributes, inputs, {result})[0];
  };
  constexpr std::int64_t largest_remembered = 1 << 14;
  if (result.elements() <= largest_remembered) load = remembered(std::move(load));
  return std::make_shared<ir::Constant>(ir::Constant{fingerprint(recipe), result, std::move(load)});
}

/// The same constant, computed now and holding nothing of its sources.
ConstantPtr computed(const ConstantPtr& lazy) {
  return std::make_shared<ir::Constant>(
      ir::Constant{lazy->key, lazy->stored, [value = lazy->load()] { return value; }});
}

}  // namespace

Graph fold_constants(const Graph& graph) {
  Rewriter rewriter(graph);
  std::vector<ConstantPtr> known(graph.value_count());
  // A load recurses through its sources, once for each use: a long chain would overflow the stack, and one that reads
  // each link twice would take 2^n steps.
  constexpr std::int64_t most_lazy_steps = 128;
  std::vector<std::int64_t> lazy_steps(graph.value_count());
  return rewriter.run([&](const Node& node, const std::vector<Value>& inputs) -> std::vector<Value> {
    const Op op = ir::op_of(node);
    ConstantPtr& result = known[node.output().id()];
    result = ir::constant_of(node);
    if (ir::is_leaf(op) || !can_evaluate(op) || node.outputs().size() > 1) return rewriter.copy(node, inputs);

    std::vector<ConstantPtr> operands;
    for (const Value& input : node.inputs()) operands.push_back(known[input.id()]);
    if (std::ranges::count(operands, nullptr) > 0) return rewriter.copy(node, inputs);
    if (!ir::is_view(op) && !worth_folding(node, inputs)) return rewriter.copy(node, inputs);

    result = folded(node, operands);
    std::int64_t& steps = lazy_steps[node.output().id()];
    for (const Value& input : node.inputs()) steps += 1 + lazy_steps[input.id()];
    if (ir::is_view(op)) return rewriter.copy(node, inputs);
    if (steps > most_lazy_steps) {
      result = computed(result);
      steps = 0;
    }
    return {ir::append_constant(rewriter.graph(), result, node.output().dtype())};
  });
}

}  // namespace pumice::passes
