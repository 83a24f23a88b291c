#pragma once

// What is kept on disk for a GPU. It can always be rebuilt, so nothing here throws: a file that is damaged or stale
// reads as empty, and one that cannot be written is left alone.

#include <string>

#include "backends/vulkan/adapter.h"

namespace pumice::vulkan {

/// The file of that `kind` for this model of GPU. Empty if nothing is kept, and the functions below then do nothing.
std::string cache_path(const Adapter& adapter, const DeviceOptions& options, const std::string& kind);
/// Differs between versions of a driver.
std::string driver_identity(const Adapter& adapter);
/// Differs between versions of Pumice too, for what was found by running its shaders.
std::string findings_identity(const Adapter& adapter);

/// `identity` names the driver that the contents suit. Drivers may crash on damaged data, so it is checked first.
std::string read_cache_file(const std::string& path, const std::string& identity);
/// Replaces the file in one step, so that other processes see all of it or none.
void write_cache_file(const std::string& path, const std::string& identity, const std::string& contents);

}  // namespace pumice::vulkan
