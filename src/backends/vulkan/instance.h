#pragma once

#include <mutex>
#include <optional>

#include "backends/vulkan/api.h"

namespace pumice::vulkan {

/// A VkInstance of our own, or an application's.
class Instance {
 public:
  Instance(PFN_vkGetInstanceProcAddr get_address, bool validate);
  Instance(PFN_vkGetInstanceProcAddr get_address, VkInstance adopted);
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  ~Instance();

  const Api& api() const { return *api_; }
  std::vector<VkPhysicalDevice> physical_devices() const;
  /// Throws what the validation layers have found since the last call.
  void throw_findings();

 private:
  static VKAPI_ATTR VkBool32 VKAPI_CALL on_finding(VkDebugUtilsMessageSeverityFlagBitsEXT severity,
                                                   VkDebugUtilsMessageTypeFlagsEXT types,
                                                   const VkDebugUtilsMessengerCallbackDataEXT* finding, void* self);

  std::optional<Api> api_;
  bool owned_ = false;
  VkDebugUtilsMessengerEXT messenger_ = VK_NULL_HANDLE;
  std::mutex findings_mutex_;
  std::string first_finding_;
};

}  // namespace pumice::vulkan
