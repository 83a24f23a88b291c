#pragma once

#include <pumice/nn.h>

namespace pumice::eegdm {

/// A diagonal state-space layer that runs both ways is one filter a feature, which depends only on its weights.
struct S4dFilters {
  Tensor taps;              ///< [features, 2 length - 1], for `fft_conv1d` with a lookahead of length - 1.
  Tensor response_to_ones;  ///< [features, length]
};

/// On the host, since the phases reach thousands of radians, and want double precision.
S4dFilters s4d_filters(const nn::Scope& layer, std::int64_t features, std::int64_t length);

}  // namespace pumice::eegdm
