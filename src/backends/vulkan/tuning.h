#pragma once

// Times the matmul tiles on this very GPU, and keeps their speeds on disk: one file for each tier.

#include "backends/vulkan/backend.h"

namespace pumice::vulkan {

/// Gives the adapter the speeds that were kept. If they cover both tiers, they decide whether KHR's is the slower.
void load_tuning(Adapter& adapter, const DeviceOptions& options);

/// Times the tiles of the backend's tier, keeps their speeds, and has it use them. No other thread may be compiling.
void tune(const std::shared_ptr<VulkanBackend>& backend, const DeviceOptions& options);

}  // namespace pumice::vulkan
