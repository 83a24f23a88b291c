#include <set>

#include "backends/vulkan/kernels/kernels.h"
#include "ir/ir.h"
#include "passes/make_plan.h"

namespace pumice::vulkan {
namespace {

/// Narrower convolutions would leave most of a matmul's tile empty.
bool is_worth_a_matmul(const Node& conv) {
  const Value w = conv.input(1);
  const std::int64_t filters = w.dim(0) / conv.attributes().integer("groups");
  return filters >= 32 && w.dim(1) * w.dim(2) * w.dim(3) >= 32;
}

bool can_run(const plan::Kernel& kernel) {
  if (const auto* matmul = std::get_if<plan::Matmul>(&kernel)) return is_matvec(*matmul);
  if (const auto* conv = std::get_if<plan::Conv>(&kernel)) return is_depthwise(*conv);
  const auto* attention = std::get_if<plan::Attention>(&kernel);
  return attention != nullptr && has_attention_kernel(*attention);
}

plan::Target target_for(const Hardware& hardware) {
  return {
      .conv_as_matmul = is_worth_a_matmul,
      .accepts = can_run,
      .matmul_row_multiple = 8,
      .wants_alignment = [](const plan::Matmul& matmul) { return std::min(matmul.a.size(1), matmul.b.size(1)) >= 16; },
      .max_block_bytes = hardware.max_bytes};
}

bool has_attention_for(const Node& node) {
  if (std::max(node.input(0).dim(3), node.input(2).dim(3)) <= max_tiled_attention_depth) return true;
  return std::max(node.input(0).dim(2), node.input(1).dim(2)) <= max_wide_attention_length &&
         node.inputs().size() == 3 && node.attributes().integer("causal") == 0;
}

}  // namespace

bool has_kernel(const Node& node, const Hardware& hardware) {
  // One workgroup takes a whole row. Longer rows decompose into reductions, which are split across the device.
  constexpr std::int64_t longest_row = 1 << 20;
  switch (ir::op_of(node)) {
    case ir::Op::softmax:
    case ir::Op::layer_norm:
    case ir::Op::softmax_cross_entropy: return node.input(0).dim(-1) <= longest_row;
    case ir::Op::attention: return has_attention_for(node);
    case ir::Op::cached_attention: return fits_decode_attention(node.input(0).dim(-1), hardware);
    case ir::Op::search_step: return node.attributes().integer("beams") <= max_search_beams;
    case ir::Op::other: return false;
    default: return true;
  }
}

Script make_script(const Graph& graph, const Hardware& hardware, const CompileOptions& options) {
  Script script{passes::make_plan(graph, target_for(hardware), options), {}, {}};
  Encoder encoder(script, hardware, options.precision);
  for (const plan::Kernel& kernel : script.plan.kernels) {
    encoder.begin(kernel);
    std::visit([&](const auto& chosen) { encode(encoder, chosen); }, kernel);
  }
  return script;
}

PlanCounts Script::counts() const {
  std::set<PipelineKey> pipelines;
  for (const Dispatch& dispatch : dispatches) pipelines.insert(dispatch.pipeline);
  return {static_cast<int>(dispatches.size()), static_cast<int>(pipelines.size()), plan.arena_bytes() + scratch_bytes};
}

}  // namespace pumice::vulkan
