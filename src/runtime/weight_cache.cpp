#include "runtime/weight_cache.h"

#include "ir/constant.h"

namespace pumice::runtime {

WeightLease::~WeightLease() {
  const std::scoped_lock lock(shared_.mutex);
  for (const std::string& key : held_) {
    const auto found = shared_.by_key.find(key);
    if (--found->second.leases == 0) shared_.by_key.erase(found);
  }
}

void WeightLease::hold(const std::string& key, SharedBuffers::Entry& entry) const {
  if (ir::is_transient(key) && held_.insert(key).second) ++entry.leases;
}

std::shared_ptr<Buffer> WeightLease::find(const std::string& key) const {
  const std::scoped_lock lock(shared_.mutex);
  const auto found = shared_.by_key.find(key);
  if (found == shared_.by_key.end()) return nullptr;
  hold(key, found->second);
  return found->second.buffer;
}

void WeightLease::store(const std::string& key, std::shared_ptr<Buffer> buffer) {
  const std::scoped_lock lock(shared_.mutex);
  SharedBuffers::Entry& entry = shared_.by_key[key];
  hold(key, entry);
  entry.buffer = std::move(buffer);
}

}  // namespace pumice::runtime
