#include "plan/kernels/attention.h"

#include <algorithm>

namespace pumice::plan {

bool Attention::canonicalize(const Target& target) {
  const std::vector<View*> all{&q, &k, &v, &out, &mask};
  const bool regular = share_axis(all, 0, 2) && share_axis(all, 1, 1) && share_axis({&q, &out, &mask}, 2, 2) &&
                       share_axis({&k, &v}, 2, 2) && (!mask || mask.is_unit(3)) &&
                       std::ranges::all_of(all, [](const View* view) { return !*view || view->is_flat(3); });
  return regular && q.dtype == k.dtype && q.dtype == v.dtype && all_contiguous({&key_lengths}) &&
         (all_contiguous({&q, &k, &v, &out}) || target.accepts(*this));
}

KernelCost Attention::cost() const {
  return {fmt::format("{}attention {} over {}", mask ? "masked " : "", sizes_of(q.shape()), k.size(2)),
          2.0 * static_cast<double>(q.elements() + out.elements()) * static_cast<double>(k.size(2))};
}

std::vector<View> Attention::lower(Lowering& lowering, const Node& node) {
  const View out = lowering.result(node);
  Attention kernel{lowering[node.input(0)], lowering[node.input(1)], lowering[node.input(2)], out};
  const bool has_mask = node.op() == "masked_attention";
  if (has_mask) kernel.mask = lowering[node.input(3)];
  if (has_mask && !(all_flat(kernel.mask) && kernel.mask.is_unit(3))) kernel.mask = lowering.contiguous(kernel.mask);
  if (node.inputs().size() > (has_mask ? 4 : 3)) kernel.key_lengths = lowering.dense(node.inputs().back());
  kernel.scale = real_attribute(node, "scale");
  kernel.causal = node.attributes().integer("causal") != 0;
  // Keys and values are often far larger than the queries, so they are the last to be copied.
  for (View* operand : {&kernel.q, &kernel.k, &kernel.v}) {
    if (lowering.try_emit(kernel)) return {out};
    *operand = lowering.contiguous(*operand, out.dtype);
  }
  lowering.emit(kernel);
  return {out};
}

}  // namespace pumice::plan
