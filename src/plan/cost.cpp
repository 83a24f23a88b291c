#include <fmt/core.h>

#include <algorithm>

#include "plan/plan.h"

namespace pumice::plan {
namespace {

/// Broadcast and overlapping entries count once.
double distinct_bytes(const View& view) {
  std::int64_t elements = 1;
  for (const Axis& axis : view.axes) {
    for (const Dim& dim : axis) elements *= dim.stride == 0 ? 1 : dim.size;
  }
  return static_cast<double>(std::min(elements, extent_of(view))) * static_cast<double>(pumice::size_of(view.dtype));
}

double count_of(const View& view) { return static_cast<double>(view.elements()); }

std::string sizes_of(const Shape& shape) {
  std::string text;
  for (const std::int64_t size : shape) text += (text.empty() ? "" : "x") + std::to_string(size);
  return text;
}

std::string suffix_of(const Epilogue& epilogue) {
  return fmt::format("{}{}{}{}", epilogue.scale != 1 ? " +scale" : "", epilogue.bias ? " +bias" : "",
                     epilogue.activation ? " +activation" : "", epilogue.residual ? " +residual" : "");
}

KernelCost summary(const Elementwise& k) {
  const auto steps = std::ranges::count_if(k.program, [](const Instruction& step) { return !ir::is_leaf(step.op); });
  const std::string what = steps > 0 ? fmt::format("elementwise({})", steps) : k.inputs.empty() ? "fill" : "copy";
  return {what + " " + sizes_of(k.out.shape()), 0, count_of(k.out) * static_cast<double>(steps)};
}

KernelCost summary(const Matmul& k) {
  const std::string batch = k.a.size(0) > 1 ? fmt::format("{} of ", k.a.size(0)) : "";
  return {fmt::format("{}matmul {}{}{}", k.prologue ? "norm + " : "", batch,
                      sizes_of({k.a.size(1), k.b.size(1), k.a.size(2)}), suffix_of(k.epilogue)),
          0, 2 * count_of(k.out) * static_cast<double>(k.a.size(2))};
}

KernelCost summary(const Conv& k) {
  return {fmt::format("conv {} by {}{}{}", sizes_of(k.x.shape()), sizes_of(k.w.shape()), suffix_of(k.epilogue),
                      k.norm ? " +norm" : ""),
          0, 2 * count_of(k.out) * count_of(k.w) / static_cast<double>(k.w.size(3))};
}

KernelCost summary(const Attention& k) {
  return {fmt::format("attention {} over {}", sizes_of(k.q.shape()), k.k.size(2)), 0,
          2 * (count_of(k.q) + count_of(k.out)) * static_cast<double>(k.k.size(2))};
}

KernelCost over(const char* name, const View& x, double flops_each) {
  return {fmt::format("{} {}", name, sizes_of(x.shape())), 0, flops_each * count_of(x)};
}
KernelCost summary(const Reduce& k) { return over("reduce", k.x, 1); }
KernelCost summary(const LayerNorm& k) { return over("layer_norm", k.x, 8); }
KernelCost summary(const Softmax& k) { return over("softmax", k.x, 5); }
KernelCost summary(const Interpolate& k) { return over("interpolate1d", k.out, 3); }
KernelCost summary(const CrossEntropy& k) { return over("softmax_cross_entropy", k.logits, 6); }
KernelCost summary(const SearchStep& k) { return over("search_step", k.logits, 4); }
// How much of the cache is read depends on the position, so only the new step is counted.
KernelCost summary(const CachedAttention& k) { return over("cached_attention", k.q, 4); }

}  // namespace

KernelCost cost_of(const Kernel& kernel) {
  KernelCost cost = std::visit([](const auto& k) { return summary(k); }, kernel);
  const std::vector<const View*> reads = reads_of(kernel);
  const std::vector<const View*> writes = writes_of(kernel);
  for (const View* view : reads) cost.bytes += std::ranges::count(writes, view) > 0 ? 0 : distinct_bytes(*view);
  for (const View* view : writes) cost.bytes += std::ranges::count(reads, view) > 0 ? 0 : distinct_bytes(*view);
  return cost;
}

std::size_t Plan::arena_bytes() const {
  std::size_t bytes = 0;
  for (const std::size_t block : block_bytes) bytes += block;
  return bytes;
}

std::string Plan::to_string() const {
  std::string text;
  for (const Kernel& kernel : kernels) text += cost_of(kernel).name + '\n';
  return text;
}

}  // namespace pumice::plan
