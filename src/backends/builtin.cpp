#include "backends/builtin.h"

#include "core/check.h"
#include "runtime/builtin.h"

namespace pumice::runtime {

std::vector<NamedFactory> builtin_backends() {
  return {
#ifdef PUMICE_HAS_vulkan
      {"vulkan", vulkan_factory()},
#endif
#ifdef PUMICE_HAS_cpu
      {"cpu", cpu_factory()},
#endif
#ifdef PUMICE_HAS_reference
      {"reference", reference_factory()},
#endif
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
