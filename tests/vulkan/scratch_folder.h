#pragma once

#include <unistd.h>

#include <filesystem>
#include <string>

namespace pumice::test {

/// An empty folder that is removed with this object.
struct VulkanScratchFolder {
  VulkanScratchFolder() { std::filesystem::create_directories(path); }
  VulkanScratchFolder(const VulkanScratchFolder&) = delete;
  ~VulkanScratchFolder() { std::filesystem::remove_all(path); }

  const std::filesystem::path path =
      std::filesystem::temp_directory_path() / ("pumice-vulkan-" + std::to_string(getpid()));
};

}  // namespace pumice::test
