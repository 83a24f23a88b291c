#include "backends/builtin.h"

#include "core/check.h"
#include "runtime/builtin.h"

namespace pumice::runtime {

std::vector<NamedFactory> builtin_backends() {
  return {
#ifdef PUMICE_HAS_vulkan
      {"vulkan", vulkan_factory()},
#endif
      {"cpu", cpu_factory()},
      {"reference", reference_factory()},
  };
}

std::shared_ptr<Backend> open_real_gpu([[maybe_unused]] const DeviceOptions& options) {
#ifdef PUMICE_HAS_vulkan
  return open_vulkan_gpu(options);
#else
  fail(ErrorKind::unsupported, "this build of Pumice has no Vulkan backend");
#endif
}

}  // namespace pumice::runtime
