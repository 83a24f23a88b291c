#pragma once

#include <memory>

#include "backends/vulkan/adapter.h"
#include "backends/vulkan/instance.h"

namespace pumice::vulkan {

/// A logical device with one compute queue: our own, or an application's.
struct Context {
  Context(std::shared_ptr<Instance> instance, Adapter adapter);
  Context(std::shared_ptr<Instance> instance, Adapter adapter, VkDevice device, VkQueue queue, std::uint32_t family);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  /// Throws if the call failed, or if the validation layers have found anything.
  void check(VkResult result, const char* doing) const;

  std::shared_ptr<Instance> instance;
  const Api& vk;
  Adapter adapter;
  VkDevice device = VK_NULL_HANDLE;
  VkQueue queue = VK_NULL_HANDLE;
  std::uint32_t family = 0;
  bool owns_device = false;
  /// Held around each submission, where an application shares the queue.
  std::mutex* queue_mutex = nullptr;
};

}  // namespace pumice::vulkan
