#include <algorithm>

#include "passes/plan/passes.h"
#include "plan/kernels/conv.h"
#include "plan/kernels/matmul.h"
#include "plan/schedule.h"

namespace pumice::passes {
namespace {

using plan::LayerNorm;
using plan::Schedule;
using plan::View;

View as_one_batch(View rows) {
  rows.axes.insert(rows.axes.begin(), plan::Axis(1));
  return rows;
}

bool fuse_into_conv(Schedule& schedule, int index, const LayerNorm& norm, const plan::Target& target) {
  if (schedule.writers(norm.x).size() != 1) return false;
  const int before = *schedule.writers(norm.x).begin();
  const auto* conv = before < index ? schedule.get<plan::Conv>(before) : nullptr;
  if (conv == nullptr || conv->norm || !conv->out.is_unit(1) || conv->out.size(1) != norm.x.size(1)) return false;
  if (conv->out.elements() != norm.x.elements() || plan::any_between(schedule.readers(norm.out), before, index)) {
    return false;
  }
  for (const View* parameter : {&norm.norm.gain, &norm.norm.bias}) {
    if (*parameter && plan::any_between(schedule.writers(*parameter), before, index)) return false;
  }
  const std::optional<View> normalized = plan::remapped(conv->out, norm.x, norm.out);
  if (!normalized) return false;
  plan::Conv fused = *conv;
  fused.norm = norm.norm;
  fused.normalized = *normalized;
  plan::Kernel kernel = std::move(fused);
  if (!kernel.canonicalize(target)) return false;
  schedule.remove(index);
  schedule.replace(before, std::move(kernel));
  return true;
}

void fuse_into_matmul(Schedule& schedule, int index, const LayerNorm& norm, const plan::Target& target) {
  const std::set<int>& readers = schedule.readers(norm.out);
  if (schedule.writers(norm.out).size() != 1 || readers.empty() || *readers.begin() < index) return;
  const int after = *readers.begin();
  const auto* matmul = schedule.get<plan::Matmul>(after);
  if (matmul == nullptr || matmul->prologue || matmul->a != as_one_batch(norm.out)) return;
  const auto reads_norm = [&](const View* view) { return view->storage == norm.out.storage; };
  if (std::ranges::count_if(schedule[after].reads(), reads_norm) != 1) return;
  if (!schedule.can_delay(index, after) || plan::reads_storage_of(schedule[index], matmul->out)) return;

  plan::Matmul fused = *matmul;
  fused.a = as_one_batch(norm.x);
  fused.prologue = norm.norm;
  if (readers.size() > 1 || !schedule.is_temporary(norm.out)) fused.normalized = as_one_batch(norm.out);
  plan::Kernel kernel = std::move(fused);
  if (!kernel.canonicalize(target)) return;
  schedule.remove(index);
  schedule.replace(after, std::move(kernel));
}

}  // namespace

void fuse_norms(plan::Plan& plan, const plan::Target& target) {
  Schedule schedule(plan);
  for (int i = 0; i < schedule.size(); ++i) {
    const auto* norm = schedule.get<LayerNorm>(i);
    if (norm != nullptr && !fuse_into_conv(schedule, i, *norm, target)) fuse_into_matmul(schedule, i, *norm, target);
  }
  schedule.finish();
}

}  // namespace pumice::passes
