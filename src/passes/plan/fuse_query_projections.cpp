#include "passes/plan/passes.h"
#include "plan/kernels/projected_attention.h"
#include "plan/schedule.h"

namespace pumice::passes {

void fuse_query_projections(plan::Plan& plan, const plan::Target& target) {
  plan::Schedule schedule(plan);
  for (int i = 0; i < schedule.size(); ++i) {
    const auto* projection = schedule.get<plan::Matmul>(i);
    const int next = projection != nullptr ? schedule.sole_reader(projection->out) : -1;
    const auto* attention = next < 0 ? nullptr : schedule.get<plan::Attention>(next);
    if (attention == nullptr) continue;
    const plan::View &rows = projection->out, &q = attention->q;
    if (q.storage != rows.storage || q.offset != rows.offset || !rows.is_contiguous() || !plan::lies_as_rows(q) ||
        rows.shape() != Shape{1, q.size(0) * q.size(2), q.size(1) * q.size(3)} || !schedule.can_delay(i, next)) {
      continue;
    }
    if (projection->normalized && plan::any_between(schedule.readers(projection->normalized), i + 1, next + 1))
      continue;
    plan::ProjectedAttention both{*projection, *attention};
    both.projection.out = both.attention.q = {};
    plan::Kernel fused = std::move(both);
    if (plan::reads_storage_of(fused, rows) || plan::reads_storage_of(fused, attention->out) ||
        !fused.canonicalize(target)) {
      continue;
    }
    schedule.remove(i);
    schedule.replace(next, std::move(fused));
  }
  schedule.finish();
}

}  // namespace pumice::passes
