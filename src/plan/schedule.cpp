#include "plan/schedule.h"

#include <algorithm>
#include <utility>

namespace pumice::plan {

Schedule::Schedule(Plan& plan) : plan_(plan), kernels_(std::exchange(plan.kernels, {})), removed_(kernels_.size()) {
  for (int i = 0; i < size(); ++i) note_uses(i);
}

void Schedule::finish() {
  for (int i = 0; i < size(); ++i) {
    if (!removed_[i]) plan_.kernels.push_back(std::move(kernels_[i]));
  }
}

void Schedule::note_uses(int index) {
  readers_.resize(plan_.storages.size());
  writers_.resize(plan_.storages.size());
  updaters_.resize(plan_.storages.size());
  for (const View* view : kernels_[index].reads()) readers_[view->storage].insert(index);
  for (const View* view : kernels_[index].writes()) {
    writers_[view->storage].insert(index);
    if (readers_[view->storage].contains(index)) updaters_[view->storage].insert(index);
  }
}

void Schedule::replace(int index, Kernel kernel) {
  remove(index);
  kernels_[index] = std::move(kernel);
  removed_[index] = false;
  note_uses(index);
}

void Schedule::remove(int index) {
  for (const View* view : kernels_[index].reads()) readers_[view->storage].erase(index);
  for (const View* view : kernels_[index].writes()) {
    writers_[view->storage].erase(index);
    updaters_[view->storage].erase(index);
  }
  removed_[index] = true;
}

bool Schedule::is_temporary(const View& view) const {
  return plan_.storages[view.storage].kind == Storage::Kind::temporary;
}

int Schedule::sole_reader(const View& out) const {
  return is_temporary(out) && writers(out).size() == 1 && readers(out).size() == 1 ? *readers(out).begin() : -1;
}

bool Schedule::can_delay(int index, int to) const {
  return std::ranges::none_of(kernels_[index].reads(),
                              [&](const View* view) { return any_between(writers(*view), index + 1, to); });
}

bool reads_storage_of(const Kernel& kernel, const View& view) {
  return std::ranges::count(kernel.reads(), view.storage, &View::storage) > 0;
}

bool any_between(const std::set<int>& indices, int first, int last) {
  const auto found = indices.lower_bound(first);
  return found != indices.end() && *found < last;
}

}  // namespace pumice::plan
