#include "passes/plan/passes.h"
#include "plan/kernels/conv.h"
#include "plan/kernels/elementwise.h"
#include "plan/schedule.h"

namespace pumice::passes {
namespace {

/// The slope below zero, if the kernel is a ReLU or a leaky one and nothing more.
std::optional<float> slope_of(const plan::Elementwise& kernel) {
  if (kernel.start || kernel.program.size() != 2 || kernel.inputs.size() != 1) return std::nullopt;
  const plan::Instruction& last = kernel.program.back();
  if (last.op == ir::Op::relu) return 0.0F;
  return last.op == ir::Op::leaky_relu && last.real > 0 && last.real < 1 ? std::optional(last.real) : std::nullopt;
}

/// The readers of an activation, each reading its input instead; or none, unless they all can.
std::vector<std::pair<int, plan::Kernel>> activating_readers(const plan::Schedule& schedule, int index, float slope,
                                                             const plan::Target& target) {
  const plan::Elementwise& activation = *schedule.get<plan::Elementwise>(index);
  std::vector<std::pair<int, plan::Kernel>> readers;
  for (const int reader : schedule.readers(activation.out)) {
    const auto* conv = schedule.get<plan::Conv>(reader);
    if (conv == nullptr || conv->x.storage != activation.out.storage || conv->input_slope != 1) return {};
    const std::optional<plan::View> x = plan::remapped(conv->x, activation.out, activation.inputs[0]);
    if (!x || x->dtype != conv->x.dtype || x->stride(1) != conv->x.stride(1) || !schedule.can_delay(index, reader))
      return {};
    plan::Conv changed = *conv;
    changed.x = *x;
    changed.input_slope = slope;
    plan::Kernel fused = std::move(changed);
    if (plan::reads_storage_of(fused, activation.out) || plan::reads_storage_of(fused, conv->out)) return {};
    if (!fused.canonicalize(target)) return {};
    readers.emplace_back(reader, std::move(fused));
  }
  return readers;
}

}  // namespace

void fuse_input_activations(plan::Plan& plan, const plan::Target& target) {
  plan::Schedule schedule(plan);
  for (int i = 0; i < schedule.size(); ++i) {
    const auto* kernel = schedule.get<plan::Elementwise>(i);
    const std::optional<float> slope = kernel != nullptr ? slope_of(*kernel) : std::nullopt;
    if (!slope || !schedule.is_temporary(kernel->out) || schedule.writers(kernel->out).size() != 1) continue;
    std::vector<std::pair<int, plan::Kernel>> readers = activating_readers(schedule, i, *slope, target);
    if (!readers.empty()) schedule.remove(i);
    for (auto& [reader, fused] : readers) schedule.replace(reader, std::move(fused));
  }
  schedule.finish();
}

}  // namespace pumice::passes
