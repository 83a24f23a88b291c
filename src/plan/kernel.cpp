#include "plan/kernel.h"

#include <algorithm>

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

}  // namespace

std::string sizes_of(const Shape& shape) {
  std::string text;
  for (const std::int64_t size : shape) text += (text.empty() ? "" : "x") + std::to_string(size);
  return text;
}

KernelCost cost_over(const char* name, const View& x, double flops_each) {
  return {fmt::format("{} {}", name, sizes_of(x.shape())), flops_each * static_cast<double>(x.elements())};
}

Operands Kernel::operands() {
  Operands operands;
  rules_->list(kernel_, operands);
  return operands;
}

std::vector<const View*> Kernel::reads() const {
  const std::vector<View*> views = const_cast<Kernel*>(this)->operands().reads;
  return {views.begin(), views.end()};
}

std::vector<const View*> Kernel::writes() const {
  const std::vector<View*> views = const_cast<Kernel*>(this)->operands().writes;
  return {views.begin(), views.end()};
}

KernelCost Kernel::cost() const {
  KernelCost cost = rules_->cost(kernel_);
  // How much of a tensor an update in place touches depends on the data, so none of it is counted.
  const auto add_unless_among = [&](const auto& views, const auto& others) {
    for (const View* view : views) {
      if (std::ranges::count(others, view->storage, &View::storage) == 0) cost.bytes += distinct_bytes(*view);
    }
  };
  add_unless_among(reads(), writes());
  add_unless_among(writes(), reads());
  return cost;
}

}  // namespace pumice::plan
