#pragma once

// Known answers that a driver must give before it is trusted with any other work.

#include "backends/vulkan/backend.h"

namespace pumice::vulkan {

/// Multiples of 1/16 in [-1, 1], in no pattern that a misplaced row or column would keep.
Tensor scattered_halves(const Shape& shape, std::uint32_t seed);

/// What the device got wrong, as the end of a sentence; empty if nothing. Throws what the driver fails with.
std::string self_check(const std::shared_ptr<VulkanBackend>& backend);

}  // namespace pumice::vulkan
