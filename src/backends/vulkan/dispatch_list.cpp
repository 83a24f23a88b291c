#include <set>

#include "backends/vulkan/kernels/kernels.h"
#include "ir/ir.h"
#include "passes/plan/make_plan.h"

namespace pumice::vulkan {
namespace {

/// Narrower convolutions would leave most of a matmul's tile empty.
bool is_worth_a_matmul(const Node& conv) {
  const Value w = conv.input(1);
  const std::int64_t filters = w.dim(0) / conv.attributes().integer("groups");
  return filters >= 32 && w.dim(1) * w.dim(2) * w.dim(3) >= 32;
}

bool can_run(const plan::Kernel& kernel) {
  if (const auto* matmul = kernel.as<plan::Matmul>()) return is_matvec(*matmul);
  if (const auto* conv = kernel.as<plan::Conv>()) return is_depthwise(*conv);
  const auto* attention = kernel.as<plan::Attention>();
  return attention != nullptr && has_attention_kernel(*attention);
}

plan::Lower composite_lowering(const Node& node, const Hardware& hardware) {
  const Composite* found = std::ranges::find(composites, node.op(), &Composite::op);
  return found != std::end(composites) && found->suits(node, hardware) ? found->lower : nullptr;
}

plan::Target target_for(const Hardware& hardware) {
  return {
      .lowering_of = [&hardware](const Node& node) { return composite_lowering(node, hardware); },
      .conv_as_matmul = is_worth_a_matmul,
      .accepts = can_run,
      .matmul_row_multiple = 8,
      .wants_alignment = [](const plan::Matmul& matmul) { return std::min(matmul.a.size(1), matmul.b.size(1)) >= 16; },
      .wants_int8 = is_matvec,
      .max_block_bytes = hardware.max_bytes};
}

}  // namespace

bool has_kernel(const Node& node, const Hardware& hardware) { return composite_lowering(node, hardware) != nullptr; }

DispatchList make_dispatch_list(const Graph& graph, const Hardware& hardware, const CompileOptions& options) {
  DispatchList list{passes::make_plan(graph, target_for(hardware), options), {}, {}};
  Encoder encoder(list, hardware);
  for (const plan::Kernel& kernel : list.plan.kernels) {
    encoder.begin(kernel);
    Kernels::visit(kernel, [&](const auto& chosen) { encode(encoder, chosen); });
  }
  return list;
}

PlanCounts DispatchList::counts() const {
  std::set<PipelineKey> pipelines;
  for (const Dispatch& dispatch : dispatches) pipelines.insert(dispatch.pipeline);
  return {static_cast<int>(dispatches.size()), static_cast<int>(pipelines.size()), plan.arena_bytes() + scratch_bytes};
}

}  // namespace pumice::vulkan
