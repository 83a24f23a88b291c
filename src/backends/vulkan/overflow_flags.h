#pragma once

#include <atomic>
#include <mutex>
#include <set>
#include <thread>

#include "backends/vulkan/block.h"
#include "backends/vulkan/dispatch.h"

namespace pumice::vulkan {

class OverflowFlags;

/// The flags of all of a device's runners. A result can be read without its session, so every read asks here.
class OverflowWatch {
 public:
  /// Throws if a run that this thread submitted has overflowed.
  void check() const;

 private:
  friend class OverflowFlags;
  mutable std::mutex mutex_;
  std::set<OverflowFlags*> flags_;
};

/// One runner's words in host memory, one for each of `DispatchList::overflow_sites`, which a shader sets when it
/// overflows.
class OverflowFlags {
 public:
  OverflowFlags(const Context& context, OverflowWatch& watch, const std::vector<std::string>& sites);
  OverflowFlags(const OverflowFlags&) = delete;
  OverflowFlags& operator=(const OverflowFlags&) = delete;
  ~OverflowFlags();

  VkDeviceAddress address() const { return block_.at(0).address; }
  void note_submission() { submitter_ = std::this_thread::get_id(); }
  /// Throws for the first flag that is set, and clears them all.
  void check();

 private:
  friend class OverflowWatch;
  void throw_first();

  OverflowWatch& watch_;
  const std::vector<std::string>& sites_;
  Block block_;
  std::atomic<std::thread::id> submitter_;
};

}  // namespace pumice::vulkan
