#pragma once

#include <pumice/compile.h>

#include <algorithm>
#include <functional>
#include <list>

namespace pumice::florence2 {

/// The values of the keys that were asked for last.
template <class Key, class Item>
class RecentItems {
 public:
  explicit RecentItems(std::size_t capacity) : capacity_(capacity) {}

  bool contains(const Key& key) const { return find(key) != items_.end(); }

  /// The oldest item goes before `make` runs, so that the two never hold memory at once.
  template <class Make>
  Item& get(const Key& key, Make make) {
    if (const auto found = find(key); found != items_.end()) {
      items_.splice(items_.begin(), items_, found);
    } else {
      if (items_.size() == capacity_) items_.pop_back();
      items_.emplace_front(key, make());
    }
    return items_.front().second;
  }

 private:
  auto find(const Key& key) const {
    return std::find_if(items_.begin(), items_.end(), [&](const auto& entry) { return entry.first == key; });
  }

  std::size_t capacity_;
  std::list<std::pair<Key, Item>> items_;
};

/// One graph at its latest few shapes. A `Slot` is made from an executable, and owns a session.
template <class GraphShape, class Slot>
class SessionCache {
 public:
  explicit SessionCache(std::function<Executable(const GraphShape&)> compile) : compile_(std::move(compile)) {}

  bool is_compiled(const GraphShape& shape) const { return slots_.contains(shape) || executables_.contains(shape); }

  /// Valid until the next call.
  Slot& get(const GraphShape& shape) {
    return slots_.get(shape, [&] { return Slot(executables_.get(shape, [&] { return compile_(shape); })); });
  }

 private:
  std::function<Executable(const GraphShape&)> compile_;
  // Executables are small and slow to make; sessions hold the memory. Two serve a full batch and a ragged one.
  RecentItems<GraphShape, Executable> executables_{8};
  RecentItems<GraphShape, Slot> slots_{2};
};

}  // namespace pumice::florence2
