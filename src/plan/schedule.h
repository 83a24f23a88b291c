#pragma once

#include <set>

#include "plan/plan.h"

namespace pumice::plan {

/// A plan's kernels under edit: who reads and writes each storage, with indices that stay put until `finish`.
class Schedule {
 public:
  explicit Schedule(Plan& plan);
  /// Gives the remaining kernels back to the plan.
  void finish();

  int size() const { return static_cast<int>(kernels_.size()); }
  const Kernel& operator[](int index) const { return kernels_[index]; }
  /// Null if the kernel is of another kind, or removed.
  template <class Kind>
  const Kind* get(int index) const {
    return removed_[index] ? nullptr : kernels_[index].as<Kind>();
  }

  void replace(int index, Kernel kernel);
  void remove(int index);

  bool is_temporary(const View& view) const;
  std::int64_t storage_elements(const View& view) const { return plan_.storages[view.storage].elements; }
  const std::set<int>& readers(const View& view) const { return readers_[view.storage]; }
  const std::set<int>& writers(const View& view) const { return writers_[view.storage]; }
  /// Whether any kernel both reads and writes the storage.
  bool is_updated_in_place(const View& view) const { return !updaters_[view.storage].empty(); }

  /// The one kernel that reads `out`, if that is a temporary with one writer and one reader; else -1.
  int sole_reader(const View& out) const;
  /// Whether a kernel would read the same data at the later place `to`.
  bool can_delay(int index, int to) const;

 private:
  void note_uses(int index);

  Plan& plan_;
  std::vector<Kernel> kernels_;
  std::vector<bool> removed_;
  std::vector<std::set<int>> readers_, writers_, updaters_;
};

/// Whether the kernel reads the storage of `view`. A state's update may be stored where its old value is being read.
bool reads_storage_of(const Kernel& kernel, const View& view);

/// Whether any index lies in [first, last).
bool any_between(const std::set<int>& indices, int first, int last);

}  // namespace pumice::plan
