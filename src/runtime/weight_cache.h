#pragma once

#include <pumice/backend.h>

#include <mutex>
#include <unordered_map>
#include <unordered_set>

namespace pumice::runtime {

/// The buffers of one `Parameters`.
struct SharedBuffers {
  struct Entry {
    std::shared_ptr<Buffer> buffer;
    int leases = 0;  ///< Counted for a transient key only.
  };
  std::mutex mutex;
  std::unordered_map<std::string, Entry> by_key;
};

/// One executable's use of the shared buffers. A buffer with a transient key goes with the last lease that used it.
class WeightLease final : public WeightCache {
 public:
  explicit WeightLease(SharedBuffers& shared) : shared_(shared) {}
  WeightLease(const WeightLease&) = delete;
  WeightLease& operator=(const WeightLease&) = delete;
  ~WeightLease() override;

  std::shared_ptr<Buffer> find(const std::string& key) const override;
  void store(const std::string& key, std::shared_ptr<Buffer> buffer) override;

 private:
  /// Needs the shared mutex.
  void hold(const std::string& key, SharedBuffers::Entry& entry) const;

  SharedBuffers& shared_;
  mutable std::unordered_set<std::string> held_;
};

}  // namespace pumice::runtime
