#pragma once

// Reads and edits the chain of feature structs that a device is created with.

#include <array>
#include <list>

#include "backends/vulkan/api.h"

namespace pumice::vulkan {

/// One flag. Vulkan lets a chain hold it in its extension's struct, or in that of the version which took it in.
struct Feature {
  struct Place {
    VkStructureType type;
    std::size_t offset;
  };
  const char* name;
  Place in_extension, in_core;
};

/// Laid out as every feature struct is, with room for any in `Feature::in_extension`.
struct FeatureStruct {
  VkStructureType type;
  const void* next;
  std::array<VkBool32, 16> flags;
};

/// Those of Pumice's features that `chain` switches on.
std::vector<Feature> features_in(const void* chain);
bool is_enabled(const Feature& feature, const void* chain);
/// Switches it on in place, or else in a struct from `added` that becomes the head of the chain.
void enable(const Feature& feature, const void*& chain, std::list<FeatureStruct>& added);

}  // namespace pumice::vulkan
