#pragma once

#include <pumice/backend.h>

#include "backends/cpu/simd/simd.h"

namespace pumice::cpu {

/// The CPU backend on one of `supported_simd()`. `Device::open("cpu")` takes the first.
PUMICE_API std::shared_ptr<Backend> open_backend(const Simd& simd, const DeviceOptions& options = {});

}  // namespace pumice::cpu
