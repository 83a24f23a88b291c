#pragma once

#include <pumice/backend.h>

namespace pumice {

std::shared_ptr<const BackendFactory> reference_factory();
std::shared_ptr<const BackendFactory> cpu_factory();
std::shared_ptr<const BackendFactory> vulkan_factory();

}  // namespace pumice
