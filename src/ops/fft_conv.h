#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

namespace pumice::ops {

/// The power of two at which a circular convolution gives `fft_conv1d`: nothing that wraps around reaches a result.
inline std::int64_t fft_conv_size(std::int64_t length, std::int64_t taps, std::int64_t lookahead) {
  const std::int64_t least = std::max({length + lookahead, length + taps - 1 - lookahead, taps, std::int64_t{4}});
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(least)));
}

}  // namespace pumice::ops
