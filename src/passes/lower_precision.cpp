#include <pumice/ops.h>

#include <algorithm>
#include <cmath>

#include "core/check.h"
#include "passes/graph_passes.h"
#include "passes/overflow.h"
#include "passes/rewriter.h"

// Every lowered node is followed by a cast back to f32, so each rewritten value keeps its type. A lowered reader
// looks through that cast, and those that nothing reads die.

namespace pumice::passes {
namespace {

bool overflows_half(double x) { return std::isfinite(x) && std::abs(x) >= 65520; }

/// Whether a sum with `x` keeps the other term in f16. A mask of -10,000 would round it away, and one of -65,504 would
/// overflow.
bool is_modest(double x) { return !std::isfinite(x) || std::abs(x) <= 2048; }

bool is_modest_constant(const ir::ConstantPtr& constant) {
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

class PrecisionLowering {
 public:
  explicit PrecisionLowering(const Graph& graph) : rewriter_(graph), facts_(graph.value_count()) {}

  Graph run() {
    return rewriter_.run([&](const Node& node, const std::vector<Value>& inputs) -> std::vector<Value> {
      note_source(node);
      if (!should_lower(node)) return rewriter_.copy(node, inputs);
      return lowered(node);
    });
  }

 private:
  /// Of a value of the old graph.
  struct Facts {
    Value source = {};  ///< What its chain of views starts from.
    Value half = {};    ///< Its f16 form in the new graph, once there is one.
    bool is_lowered = false;
  };

  Facts& facts(const Value& value) { return facts_[value.id()]; }
  const Value& source(const Value& value) { return facts(value).source; }
  bool is_lowered(const Value& value) { return facts(source(value)).is_lowered; }

  void note_source(const Node& node) {
    for (const Value& result : node.outputs()) {
      facts(result).source = ir::is_view(ir::op_of(node)) ? source(node.input(0)) : result;
    }
  }

  /// Ops whose results stay near the range of their operands. Squares, quotients, exponentials and sums do not.
  bool is_safe_in_half(const Node& node) {
    using ir::Op;
    switch (const Op op = ir::op_of(node)) {
      case Op::multiply: return !source(node.input(0)).is(source(node.input(1)));
      case Op::pad: return is_modest(node.attributes().real("value"));
      case Op::add:
      case Op::subtract:
      case Op::negate:
      case Op::abs:
      case Op::tanh:
      case Op::minimum:
      case Op::maximum:
      case Op::reduce_max:
      case Op::concat:
      case Op::softmax:
      case Op::layer_norm: return true;
      default: return ir::is_activation(op);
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
    if (op == ir::Op::conv2d || op == ir::Op::attention) return true;
    return follows_half && is_safe_in_half(node) && std::ranges::all_of(inputs, [&](const Value& input) {
             return is_lowered(input) || is_modest_constant(ir::constant_of(source(input).node()));
           });
  }

  /// "node '/mlp/MatMul' (matmul to [4, 512], with 'down.weight')"
  std::string describe(const Node& node) {
    std::string text = fmt::format("{} to {}", node.op(), to_string(node.output().shape()));
    for (const Value& input : node.inputs()) {
      const ir::ConstantPtr constant = ir::constant_of(source(input).node());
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
    const bool was_half = ir::op_of(node) == ir::Op::cast && node.input(0).dtype() == DType::f16;
    return was_half ? rewriter_[node.input(0)] : cast(rewriter_[value], DType::f16);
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
    for (const Value& input : node.inputs()) halves.push_back(as_half(input, operand_site));
    mark_lowered(site);
    Facts& result = facts(node.output());
    result.is_lowered = true;
    result.half =
        ir::append(ir::definition_of(node), halves, node.attributes(), {{DType::f16, node.output().shape()}})[0];
    return {cast(result.half, DType::f32)};
  }

  Rewriter rewriter_;
  std::vector<Facts> facts_;
};

}  // namespace

// Folding first computes derived weights, such as a batch norm's scale, in f32.
Graph lower_precision(const Graph& graph) { return PrecisionLowering(fold_constants(graph)).run(); }

}  // namespace pumice::passes
