#pragma once

// Defined in src/backends/, which alone knows what this build contains.

#include <pumice/backend.h>

namespace pumice::runtime {

struct NamedFactory {
  std::string name;
  std::shared_ptr<const BackendFactory> factory;
};

std::vector<NamedFactory> builtin_backends();

/// Opens the best GPU that is not a software driver, or throws an error that says why there is none.
std::shared_ptr<Backend> open_real_gpu(const DeviceOptions& options);

}  // namespace pumice::runtime
