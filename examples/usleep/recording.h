#pragma once

#include <string>

#include <pumice/tensor.h>

namespace pumice::usleep {

/// Reads a .npy file of shape [2, L] or [N, 2, L] as the network's "signal": each channel is centred on its median,
/// divided by its interquartile range and clipped at 20 either way.
Tensor load_recordings(const std::string& path);

}  // namespace pumice::usleep
