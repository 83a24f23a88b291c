#include "passes/plan/passes.h"
#include "plan/kernels/mlp.h"
#include "plan/schedule.h"

namespace pumice::passes {

void fuse_mlps(plan::Plan& plan, const plan::Target& target) {
  plan::Schedule schedule(plan);
  for (int i = 0; i < schedule.size(); ++i) {
    const auto* expand = schedule.get<plan::Matmul>(i);
    const int next = expand != nullptr ? schedule.sole_reader(expand->out) : -1;
    const auto* contract = next < 0 ? nullptr : schedule.get<plan::Matmul>(next);
    if (contract == nullptr || contract->a != expand->out || expand->a.size(0) != 1) continue;
    if (expand->epilogue.residual || expand->prologue || contract->prologue || !schedule.can_delay(i, next)) continue;
    plan::Mlp mlp{*expand, *contract};
    mlp.expand.out = mlp.contract.a = {};
    plan::Kernel fused = std::move(mlp);
    if (plan::reads_storage_of(fused, expand->out) || plan::reads_storage_of(fused, contract->out)) continue;
    if (!fused.canonicalize(target)) continue;
    schedule.remove(i);
    schedule.replace(next, std::move(fused));
  }
  schedule.finish();
}

}  // namespace pumice::passes
