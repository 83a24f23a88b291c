#include "backends/vulkan/api.h"

#include <dlfcn.h>

#include "core/check.h"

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

PFN_vkGetInstanceProcAddr open_loader(const char* library) {
#ifdef __APPLE__
  const char* name = library != nullptr ? library : "libvulkan.1.dylib";
#else
  const char* name = library != nullptr ? library : "libvulkan.so.1";
#endif
  // Never closed: drivers leave threads and exit handlers behind.
  void* loader = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  void* entry = loader != nullptr ? dlsym(loader, "vkGetInstanceProcAddr") : nullptr;
  if (entry == nullptr) {
    const char* reason = dlerror();
    fail(ErrorKind::unsupported, "the Vulkan loader is not installed ({})", reason != nullptr ? reason : name);
  }
  return reinterpret_cast<PFN_vkGetInstanceProcAddr>(entry);
}

void keep_driver_loaded() {
  for (const char* library : {"libGLX_nvidia.so.0", "libEGL_nvidia.so.0"}) {
    if (void* driver = dlopen(library, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE)) dlclose(driver);
  }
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
