#include "backends/vulkan/instance.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/check.h"
#include "core/platform/system.h"

namespace pumice::vulkan {
namespace {

template <class Function>
Function global_function(PFN_vkGetInstanceProcAddr get_address, const char* name) {
  const PFN_vkVoidFunction function = get_address(VK_NULL_HANDLE, name);
  if (function == nullptr) fail(ErrorKind::unsupported, "the Vulkan loader has no {}", name);
  return reinterpret_cast<Function>(function);
}

bool offers_portability(PFN_vkGetInstanceProcAddr get_address) {
  const auto list = global_function<PFN_vkEnumerateInstanceExtensionProperties>(
      get_address, "vkEnumerateInstanceExtensionProperties");
  const auto extensions = enumerate<VkExtensionProperties>([&](auto* n, auto* items) { list(nullptr, n, items); });
  return std::ranges::any_of(extensions, [](const VkExtensionProperties& extension) {
    return std::strcmp(extension.extensionName, VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME) == 0;
  });
}

VkInstance create_instance(PFN_vkGetInstanceProcAddr get_address, bool validate) {
  const VkApplicationInfo application{
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "Pumice", .apiVersion = VK_API_VERSION_1_3};
  VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
  std::vector<const char*> extensions;
  // Elsewhere, asking would only load every driver twice.
  if (platform::vulkan_is_layered && offers_portability(get_address)) {
    extensions.push_back(VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME);
    info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
  }

  const char* layer = "VK_LAYER_KHRONOS_validation";
  const VkValidationFeatureEnableEXT synchronisation = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
  const VkValidationFeaturesEXT checks{.sType = VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT,
                                       .enabledValidationFeatureCount = 1,
                                       .pEnabledValidationFeatures = &synchronisation};
  if (validate) {
    extensions.insert(extensions.end(), {VK_EXT_DEBUG_UTILS_EXTENSION_NAME, VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME});
    info.pNext = &checks;
    info.enabledLayerCount = 1;
    info.ppEnabledLayerNames = &layer;
  }
  info.enabledExtensionCount = static_cast<std::uint32_t>(extensions.size());
  info.ppEnabledExtensionNames = extensions.data();

  VkInstance instance = VK_NULL_HANDLE;
  const VkResult result =
      global_function<PFN_vkCreateInstance>(get_address, "vkCreateInstance")(&info, nullptr, &instance);
  if (result == VK_ERROR_LAYER_NOT_PRESENT)
    fail(ErrorKind::unsupported, "the Vulkan validation layers are not installed");
  check(result, "creating an instance");
  keep_driver_loaded();
  return instance;
}

}  // namespace

Instance::Instance(PFN_vkGetInstanceProcAddr get_address, VkInstance adopted)
    : api_(std::in_place, get_address, adopted) {}

Instance::Instance(PFN_vkGetInstanceProcAddr get_address, bool validate)
    : Instance(get_address, create_instance(get_address, validate)) {
  owned_ = true;
  if (!validate) return;
  const VkDebugUtilsMessengerCreateInfoEXT info{.sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
                                                .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
                                                .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
                                                .pfnUserCallback = on_finding,
                                                .pUserData = this};
  const auto create = api_->find<PFN_vkCreateDebugUtilsMessengerEXT>("vkCreateDebugUtilsMessengerEXT");
  check(create(api_->instance, &info, nullptr, &messenger_), "starting validation");
}

Instance::~Instance() {
  if (messenger_ != VK_NULL_HANDLE) {
    api_->find<PFN_vkDestroyDebugUtilsMessengerEXT>("vkDestroyDebugUtilsMessengerEXT")(api_->instance, messenger_,
                                                                                       nullptr);
  }
  if (owned_) api_->DestroyInstance(api_->instance, nullptr);
}

std::vector<VkPhysicalDevice> Instance::physical_devices() const {
  return enumerate<VkPhysicalDevice>([&](auto* n, auto* items) {
    // Some drivers fail, where they should list nothing, on a machine without their hardware.
    if (api_->EnumeratePhysicalDevices(api_->instance, n, items) < 0) *n = 0;
  });
}

void Instance::throw_findings() {
  if (messenger_ == VK_NULL_HANDLE) return;
  const std::scoped_lock lock(findings_mutex_);
  if (!first_finding_.empty()) fail(ErrorKind::internal, "Vulkan validation: {}", std::exchange(first_finding_, {}));
}

VkBool32 Instance::on_finding(VkDebugUtilsMessageSeverityFlagBitsEXT, VkDebugUtilsMessageTypeFlagsEXT,
                              const VkDebugUtilsMessengerCallbackDataEXT* finding, void* self) {
  auto& instance = *static_cast<Instance*>(self);
  const std::scoped_lock lock(instance.findings_mutex_);
  if (instance.first_finding_.empty()) instance.first_finding_ = finding->pMessage;
  return VK_FALSE;
}

}  // namespace pumice::vulkan
