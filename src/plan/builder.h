#pragma once

#include <unordered_map>

#include "plan/plan.h"

namespace pumice::plan {

/// Adds storages and kernels to a plan, and the copies that give an operand the layout a kernel needs.
class Builder {
 public:
  Builder(Plan& plan, const Target& target) : plan_(plan), target_(target) {}

  const Target& target() const { return target_; }
  const Storage& storage_of(const View& view) const { return plan_.storages[view.storage]; }

  View temporary(DType dtype, const Shape& shape, const Shape& order = {}, std::int64_t row_multiple = 1);
  View binding(int slot, const TensorType& type);
  View constant(const ir::ConstantPtr& constant, const Shape& shape);

  /// Returns false, adding nothing, if the kernel's layouts are not ones that it allows.
  bool try_emit(Kernel kernel);
  void emit(Kernel kernel);
  void copy(const View& from, const View& to);

  /// The same elements laid out densely: by a kernel, or for a constant at compile time.
  View materialize(const View& view, DType dtype, const Shape& order = {}, std::int64_t row_multiple = 1);
  /// `view` itself if it is contiguous and has the dtype.
  View contiguous(const View& view, DType dtype);
  View contiguous(const View& view) { return contiguous(view, view.dtype); }
  /// Copies only if strides cannot express the result.
  View reshape(const View& view, const Shape& shape);

 private:
  View add_storage(Storage storage, View view);

  Plan& plan_;
  const Target& target_;
  std::unordered_map<std::string, int> constants_;
};

/// Names the entries of `constant` that a backend packs as matrices, with a broadcast batch packed once.
/// It is transient unless they are all of a weight.
std::string packing_key(const ir::Constant& constant, View matrices);

}  // namespace pumice::plan
