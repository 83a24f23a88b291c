#pragma once

namespace loops {

/// After this, `pumice::Device::open("loops")` gives a device that runs the primitives as plain loops on the host.
void register_backend();

}  // namespace loops
