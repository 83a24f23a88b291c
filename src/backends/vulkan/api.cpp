#include "backends/vulkan/api.h"

#include "core/check.h"
#include "core/platform/system.h"

namespace pumice::vulkan {

Api::Api(PFN_vkGetInstanceProcAddr get_address, VkInstance instance) : get_address(get_address), instance(instance) {
  const auto require = [&](const char* name) {
    const PFN_vkVoidFunction function = get_address(instance, name);
    if (function == nullptr) fail(ErrorKind::unsupported, "Vulkan 1.2 is needed, and this instance has no {}", name);
    return function;
  };
#define PUMICE_LOAD(name) name = reinterpret_cast<PFN_vk##name>(require("vk" #name));
  PUMICE_VULKAN_FUNCTIONS(PUMICE_LOAD)
#undef PUMICE_LOAD
}

PFN_vkGetInstanceProcAddr open_loader() {
  std::string first_reason;
  for (const std::string& library : platform::vulkan_libraries()) {
    // Never closed: drivers leave threads and exit handlers behind.
    std::string reason;
    void* const entry = platform::load_function(library, "vkGetInstanceProcAddr", reason);
    if (entry != nullptr) return reinterpret_cast<PFN_vkGetInstanceProcAddr>(entry);
    if (first_reason.empty()) first_reason = reason;
  }
  fail(ErrorKind::unsupported, "the Vulkan loader {}is not installed ({})",
       platform::vulkan_is_layered ? "or MoltenVK " : "", first_reason);
}

void keep_driver_loaded() {
  for (const char* library : {"libGLX_nvidia.so.0", "libEGL_nvidia.so.0"}) platform::pin_library(library);
}

void check(VkResult result, std::string_view doing) {
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY: fail(ErrorKind::out_of_memory, "Vulkan: out of host memory while {}", doing);
    case VK_ERROR_OUT_OF_DEVICE_MEMORY: fail(ErrorKind::out_of_memory, "Vulkan: out of device memory while {}", doing);
    case VK_ERROR_DEVICE_LOST: fail(ErrorKind::device, "Vulkan: the device was lost while {}; open it again", doing);
    case VK_ERROR_INCOMPATIBLE_DRIVER: fail(ErrorKind::unsupported, "no Vulkan driver is installed");
    default:
      if (result < 0) fail(ErrorKind::device, "Vulkan: error {} while {}", static_cast<int>(result), doing);
  }
}

}  // namespace pumice::vulkan
