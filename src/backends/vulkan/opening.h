#pragma once

// Finds the fastest tier that works. One that fails its self-check leaves `info.tiers`, and `info.note` says why.

#include "backends/vulkan/backend.h"

namespace pumice::vulkan {

/// On a device of our own. Throws if no tier works, or the forced one does not.
std::shared_ptr<VulkanBackend> open_working_tier(const std::shared_ptr<Instance>& instance, Adapter adapter,
                                                 const DeviceOptions& options);

/// The adapter, configured as `open_working_tier` would leave it. Any check runs on a device of our own, because an
/// application's queue may be waiting for the calling thread.
Adapter with_working_tier(const std::shared_ptr<Instance>& instance, Adapter adapter, const DeviceOptions& options);

}  // namespace pumice::vulkan
