#pragma once

// The fused kernels that the CPU and Vulkan backends run. Each kind is a struct in plan/kernels/, which states the
// layouts that a backend may assume. Unless it says otherwise:
// - axes are flat (one dim), and no view is empty;
// - a float operand may be f32, f16 or bf16, whatever the others are, and arithmetic is f32;
// - results never overlap operands.

#include <any>
#include <concepts>
#include <string>

#include "core/check.h"
#include "plan/operands.h"

namespace pumice::plan {

struct Target;

/// For listings and profiles.
struct KernelCost {
  std::string name;  ///< "matmul 2304x2048x512 +bias +activation"
  double flops = 0;
  double bytes = 0;  ///< Added by `Kernel::cost`, from the operands.
};

/// "2304x2048x512"
std::string sizes_of(const Shape& shape);
/// For a kernel that spends `flops_each` on each element of x.
KernelCost cost_over(const char* name, const View& x, double flops_each);

template <class Kind>
concept KernelKind = requires(Kind kernel, Operands operands, const Target& target) {
  kernel.list(operands);
  // Brings the views into the form that the kernel promises, without moving data. False if that cannot be done, or the
  // target declines; the kernel then means the same as before.
  { kernel.canonicalize(target) } -> std::same_as<bool>;
  { kernel.cost() } -> std::same_as<KernelCost>;
};

/// A kernel of any kind.
class Kernel {
 public:
  template <KernelKind Kind>
  Kernel(Kind kernel) : kernel_(std::move(kernel)), rules_(&rules_of<Kind>) {}

  /// Null for another kind.
  template <class Kind>
  const Kind* as() const {
    return std::any_cast<Kind>(&kernel_);
  }

  Operands operands();
  std::vector<const View*> reads() const;
  std::vector<const View*> writes() const;
  bool canonicalize(const Target& target) { return rules_->canonicalize(kernel_, target); }
  KernelCost cost() const;

 private:
  struct Rules {
    void (*list)(std::any&, Operands&);
    bool (*canonicalize)(std::any&, const Target&);
    KernelCost (*cost)(const std::any&);
  };
  template <class Kind>
  static constexpr Rules rules_of{
      [](std::any& kernel, Operands& operands) { std::any_cast<Kind&>(kernel).list(operands); },
      [](std::any& kernel, const Target& target) { return std::any_cast<Kind&>(kernel).canonicalize(target); },
      [](const std::any& kernel) { return std::any_cast<const Kind&>(kernel).cost(); }};

  std::any kernel_;
  const Rules* rules_;
};

/// The kinds that a backend runs.
template <class... Kinds>
struct KernelKinds {
  /// Calls `use` with the kernel as its own kind.
  static void visit(const Kernel& kernel, const auto& use) {
    const auto visit_one = [&](const auto* typed) { return typed != nullptr && (use(*typed), true); };
    if (!(visit_one(kernel.as<Kinds>()) || ...)) {
      fail(ErrorKind::internal, "internal error: this backend cannot run {}", kernel.cost().name);
    }
  }
};

}  // namespace pumice::plan
