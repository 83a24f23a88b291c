#pragma once

#include <pumice/backend.h>

namespace pumice {

std::shared_ptr<const BackendFactory> reference_factory();
std::shared_ptr<const BackendFactory> cpu_factory();
std::shared_ptr<const BackendFactory> vulkan_factory();
std::shared_ptr<Backend> open_vulkan_gpu(const DeviceOptions& options);

}  // namespace pumice
