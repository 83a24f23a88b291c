#include <set>

#include "backends/vulkan/kernels/kernels.h"
#include "backends/vulkan/polling.h"
#include "ir/ir.h"
#include "passes/plan/make_plan.h"

namespace pumice::vulkan {
namespace {

bool is_wide(const Node& conv) {
  const Value w = conv.input(1);
  return is_worth_a_product(w.dtype(), w.dim(0) / conv.attributes().integer("groups"), w.dim(1) * w.dim(2) * w.dim(3));
}

/// Windows that tile the image are a plain matrix, after at most one copy of the image.
bool is_plain_matmul(const Node& conv) {
  const Value w = conv.input(1);
  const Attributes& attributes = conv.attributes();
  return is_wide(conv) && attributes.integer("groups") == 1 && attributes.integers("padding") == Shape(4, 0) &&
         attributes.integers("stride") == Shape{w.dim(2), w.dim(3)};
}

bool can_run(const plan::Kernel& kernel, const Hardware& hardware) {
  if (const auto* matmul = kernel.as<plan::Matmul>()) {
    if (matmul->prologue) return is_matvec(*matmul, hardware);
    // Few rows are better off copied, for the kernels of few rows.
    return has_aligned_operands(*matmul) && matmul->a.size(1) >= 8;
  }
  if (const auto* conv = kernel.as<plan::Conv>()) return conv->norm ? is_depthwise(*conv) : is_implicit_product(*conv);
  if (const auto* mlp = kernel.as<plan::Mlp>()) return suits_mlp(*mlp, hardware);
  if (const auto* both = kernel.as<plan::ProjectedAttention>()) return suits_projected_attention(*both, hardware);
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
      .conv_as_matmul = is_plain_matmul,
      .wants_channels_last = is_wide,
      .accepts = [&hardware](const plan::Kernel& kernel) { return can_run(kernel, hardware); },
      .matmul_row_multiple = 8,
      .wants_alignment = [](const plan::Matmul& matmul) { return std::min(matmul.a.size(1), matmul.b.size(1)) >= 16; },
      .wants_int8 = [&hardware](const plan::Matmul& matmul) { return is_matvec(matmul, hardware); },
      .max_block_bytes = hardware.max_bytes};
}

DispatchList encoded(plan::Plan plan, std::optional<int> polled_block, const Hardware& hardware) {
  DispatchList list{.plan = std::move(plan), .dispatches = {}, .tables = {}, .polled_block = polled_block};
  Encoder encoder(list, hardware);
  for (const plan::Kernel& kernel : list.plan.kernels) {
    encoder.begin(kernel);
    Kernels::visit(kernel, [&](const auto& chosen) { encode(encoder, chosen); });
  }
  return list;
}

}  // namespace

bool has_kernel(const Node& node, const Hardware& hardware) { return composite_lowering(node, hardware) != nullptr; }

DispatchList make_dispatch_list(const Graph& graph, const Hardware& hardware, const CompileOptions& options) {
  DispatchList list = encoded(passes::make_plan(graph, target_for(hardware), options), {}, hardware);
  const std::optional<int> block = set_aside_polled_storages(list.plan, list.dispatches);
  return block ? encoded(std::move(list.plan), block, hardware) : std::move(list);
}

PlanCounts DispatchList::counts() const {
  std::set<PipelineKey> pipelines;
  for (const Dispatch& dispatch : dispatches) pipelines.insert(dispatch.pipeline);
  return {static_cast<int>(dispatches.size()), static_cast<int>(pipelines.size()), plan.arena_bytes() + scratch_bytes};
}

}  // namespace pumice::vulkan
