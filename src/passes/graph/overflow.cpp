#include "passes/graph/overflow.h"

#include <pumice/ops.h>

#include <algorithm>
#include <cmath>

#include "core/check.h"
#include "passes/graph/rewriter.h"

namespace pumice::passes {
namespace {

bool can_overflow(const Node& node) {
  using ir::Op;
  const Op op = ir::op_of(node);
  constexpr std::array bounded{Op::concat,  Op::pad,     Op::negate, Op::abs,        Op::tanh,
                               Op::minimum, Op::maximum, Op::select, Op::reduce_max, Op::relu,
                               Op::gelu,    Op::sigmoid, Op::silu,   Op::softmax,    Op::attention};
  return ir::origin_of(node)->is_lowered && node.output().dtype() == DType::f16 && !ir::is_leaf(op) &&
         !ir::is_view(op) && std::ranges::count(bounded, op) == 0;
}

}  // namespace

void throw_overflow(const std::string& site) {
  throw OverflowError(
      fmt::format("f16 overflowed in {}: a value passed 65,504. Use Precision::f32 (--precision f32)", site));
}

Graph watch_overflow(const Graph& graph, std::vector<std::string>& sites) {
  Rewriter rewriter(graph);
  std::vector<Value> magnitudes(graph.value_count());
  const auto magnitude = [&](const Value& old, const Value& value) {
    if (!magnitudes[old.id()]) magnitudes[old.id()] = max(abs(value));
    return magnitudes[old.id()];
  };
  std::vector<Value> flags;
  Graph result = rewriter.run([&](const Node& node, const std::vector<Value>& inputs) {
    std::vector<Value> results = rewriter.copy(node, inputs);
    if (!can_overflow(node)) return results;
    Value flag = equal(magnitude(node.output(), results[0]), INFINITY);
    // An infinity that was given, as in a mask, is no overflow. Weights are too large to be worth asking.
    const bool is_product = ir::op_of(node) == ir::Op::matmul || ir::op_of(node) == ir::Op::conv2d;
    for (const Value& input : node.inputs()) {
      const Value source = viewed_value(input);
      if (!is_float(source.dtype())) continue;
      if (is_product && ir::op_of(source) == ir::Op::constant) continue;
      flag = logical_and(flag, less(magnitude(source, rewriter[source]), INFINITY));
    }
    flags.push_back(flag);
    sites.push_back(ir::origin_of(node)->label);
    return results;
  });
  if (flags.empty()) return result;

  const Value earlier = result.state(overflow_state, DType::i32, {});
  Value first = full(result, DType::i32, {}, 0);
  for (auto site = std::ssize(flags); site > 0; --site) first = select(flags[site - 1], site, first);
  result.update(earlier, select(equal(earlier, 0), first, earlier));
  return result;
}

}  // namespace pumice::passes
