#pragma once

#include "backends/vulkan/dispatch.h"

namespace pumice::vulkan {

/// Gives each f16 temporary that a relay could poll memory of its own, in a new block of the arena, and starts the plan
/// with a kernel that marks all of that block as not yet written. Returns the block, or nothing if the plan is
/// unchanged.
std::optional<int> set_aside_polled_storages(plan::Plan& plan, const std::vector<Dispatch>& dispatches);

}  // namespace pumice::vulkan
