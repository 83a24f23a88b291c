#pragma once

#include <string>

#include <pumice/tensor.h>

namespace pumice::usleep {

/// Reads a .npy file of shape [2, L] or [N, 2, L] as the network's "signal": each channel is clipped at 20 times its
/// interquartile range either way, then centred on its median and divided by that range.
Tensor load_recordings(const std::string& path);

}  // namespace pumice::usleep
