#include <pumice/ops.h>

#include <algorithm>
#include <cmath>

#include "core/check.h"
#include "passes/graph/overflow.h"
#include "passes/graph/passes.h"
#include "passes/graph/rewriter.h"

// Every lowered node is followed by a cast back to f32, so each rewritten value keeps its type. A lowered reader
// looks through that cast, and those that nothing reads die.

namespace pumice::passes {
namespace {

bool overflows_half(double x) { return std::isfinite(x) && std::abs(x) >= 65520; }

/// Whether a sum with `x` keeps the other term in f16. A mask of -10,000 would round it away, and one of -65,504 would
/// overflow.
bool is_modest(double x) { return !std::isfinite(x) || std::abs(x) <= 2048; }

bool has_modest_entries(const ir::ConstantPtr& constant) {
  if (constant == nullptr) return false;
  const std::vector<float> entries = constant->load().to_vector<float>();
  const bool is_epsilon = entries.size() == 1 && entries[0] != 0 && std::abs(entries[0]) < 0x1p-14F;
  return !is_epsilon && std::ranges::all_of(entries, is_modest);
}

/// The constant in f16. Loading it throws if an entry overflows.
ir::ConstantPtr narrowed(const ir::ConstantPtr& constant, const std::string& site) {
  if (constant->stored.dtype == DType::f16) return constant;
  ir::Constant result = *ir::converted(constant, DType::f16);
  result.key += " checked";
  result.load = [constant, site] {
    const Tensor wide = constant->load().to(DType::f32);
    if (std::ranges::any_of(wide.values<float>(), overflows_half)) throw_overflow(site);
    return wide.to(DType::f16);
  };
  return std::make_shared<ir::Constant>(std::move(result));
}

bool widens_half(const Node& node) {
  return ir::op_of(node) == ir::Op::cast && node.input(0).dtype() == DType::f16 && node.output().dtype() == DType::f32;
}

class PrecisionLowering {
 public:
  explicit PrecisionLowering(const Graph& graph) : rewriter_(graph), facts_(graph.value_count()) {}

  Graph run() {
    return rewriter_.run([&](const Node& node, const std::vector<Value>& inputs) -> std::vector<Value> {
      // This pass runs again once a lowered composite has been decomposed.
      facts(node.output()).is_lowered = widens_half(node) && ir::origin_of(node)->is_lowered;
      if (!should_lower(node)) return rewriter_.copy(node, inputs);
      return lowered(node);
    });
  }

 private:
  /// Of a value of the old graph.
  struct Facts {
    Value half = {};  ///< Its f16 form in the new graph, once there is one.
    bool is_lowered = false;
    std::optional<bool> is_modest_constant = {};
  };

  Facts& facts(const Value& value) { return facts_[value.id()]; }
  bool is_lowered(const Value& value) { return facts(ir::viewed_value(value)).is_lowered; }

  bool is_modest_constant(const Value& value) {
    std::optional<bool>& known = facts(value).is_modest_constant;
    if (!known) known = has_modest_entries(ir::constant_of(value.node()));
    return *known;
  }

  /// Ops whose results stay near the range of their operands. Squares, quotients, exponentials and sums do not.
  bool is_safe_in_half(const Node& node) {
    using ir::Op;
    switch (ir::op_of(node)) {
      case Op::multiply: return !ir::viewed_value(node.input(0)).is(ir::viewed_value(node.input(1)));
      case Op::pad: return is_modest(node.attributes().real("value"));
      case Op::add:
      case Op::subtract:
      case Op::negate:
      case Op::abs:
      case Op::tanh:
      case Op::minimum:
      case Op::maximum:
      case Op::reduce_max:
      case Op::concat: return true;
      default: return ir::definition_of(node).half == ir::Half::follows;
    }
  }

  bool should_lower(const Node& node) {
    if (node.output().dtype() != DType::f32 || ir::origin_of(node)->keeps_f32) return false;
    const ir::Op op = ir::op_of(node);
    const std::vector<Value> inputs = node.inputs();
    const bool follows_half = std::ranges::any_of(inputs, [&](const Value& input) { return is_lowered(input); });
    // Tensor cores gain nothing on a shallower one, and those make angles, such as positions times frequencies.
    constexpr std::int64_t shallowest_product = 5;
    if (op == ir::Op::matmul) return follows_half || inputs[0].dim(-1) >= shallowest_product;
    if (op == ir::Op::conv2d || ir::definition_of(node).half == ir::Half::always) return true;
    return follows_half && is_safe_in_half(node) && std::ranges::all_of(inputs, [&](const Value& input) {
             return is_lowered(input) || is_modest_constant(ir::viewed_value(input));
           });
  }

  /// "node '/mlp/MatMul' (matmul to [4, 512], with 'down.weight')"
  std::string describe(const Node& node) {
    if (ir::origin_of(node)->is_lowered) return ir::origin_of(node)->label;
    std::string text = fmt::format("{} to {}", node.op(), to_string(node.output().shape()));
    for (const Value& input : node.inputs()) {
      const ir::ConstantPtr constant = ir::constant_of(ir::viewed_value(input).node());
      if (constant != nullptr && constant->key.starts_with('\'')) text += ", with " + constant->key;
    }
    const std::string& label = ir::origin_of(node)->label;
    return label.empty() ? "the " + text : fmt::format("node '{}' ({})", label, text);
  }

  void mark_lowered(std::string site) {
    ir::set_origin(rewriter_.graph(), std::make_shared<ir::Origin>(ir::Origin{std::move(site), false, true}));
  }

  Value narrowed_source(const Value& value, const std::string& site) {
    const Node node = value.node();
    if (const ir::ConstantPtr& constant = ir::constant_of(node)) {
      return ir::append_constant(rewriter_.graph(), narrowed(constant, site), DType::f16);
    }
    return widens_half(node) ? rewriter_[node.input(0)] : cast(rewriter_[value], DType::f16);
  }

  /// Casts below the views, where the data is smallest and still in its own layout.
  Value as_half(const Value& value, const std::string& site) {
    if (value.dtype() != DType::f32) return rewriter_[value];
    std::vector<Node> views;
    Value start = value;
    for (; !facts(start).half && ir::is_view(ir::op_of(start)); start = views.back().input(0)) {
      views.push_back(start.node());
    }
    if (!facts(start).half) facts(start).half = narrowed_source(start, site);
    for (auto view = views.rbegin(); view != views.rend(); ++view) {
      facts(view->output()).half = ir::append(ir::definition_of(*view), {facts(view->input(0)).half},
                                              view->attributes(), {{DType::f16, view->output().shape()}})[0];
    }
    return facts(value).half;
  }

  std::vector<Value> lowered(const Node& node) {
    const std::string site = describe(node), operand_site = "an operand of " + site;
    mark_lowered(operand_site);
    std::vector<Value> halves;
    for (const Value& input : node.inputs()) {
      halves.push_back(std::ssize(halves) < ir::definition_of(node).half_operands ? as_half(input, operand_site)
                                                                                  : rewriter_[input]);
    }
    mark_lowered(site);
    std::vector<TensorType> types = ir::result_types(node);
    for (TensorType& type : types) type.dtype = type.dtype == DType::f32 ? DType::f16 : type.dtype;
    std::vector<Value> results = ir::append(ir::definition_of(node), halves, node.attributes(), types);
    for (int i = 0; i < std::ssize(results); ++i) {
      if (node.output(i).dtype() != DType::f32) continue;
      facts(node.output(i)) = {results[i], true};
      results[i] = cast(results[i], DType::f32);
    }
    return results;
  }

  Rewriter rewriter_;
  std::vector<Facts> facts_;
};

}  // namespace

// Folding first computes derived weights, such as a batch norm's scale, in f32.
Graph lower_precision(const Graph& graph) { return PrecisionLowering(fold_constants(graph)).run(); }

}  // namespace pumice::passes
