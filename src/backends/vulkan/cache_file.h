#pragma once

// The pipeline cache on disk. It can always be rebuilt, so nothing here throws: a file that is damaged or stale reads
// as empty, and one that cannot be written is left alone.

#include <string>

namespace pumice::vulkan {

/// Ours, in the user's cache folder; empty if there is none.
std::string default_cache_folder();

/// `identity` names the driver that the contents suit. Drivers may crash on damaged data, so it is checked first.
std::string read_cache_file(const std::string& path, const std::string& identity);
/// Replaces the file in one step, so that other processes see all of it or none.
void write_cache_file(const std::string& path, const std::string& identity, const std::string& contents);

}  // namespace pumice::vulkan
