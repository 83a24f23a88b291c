#pragma once

#include <functional>
#include <span>
#include <string>

namespace pumice::whisper {

inline constexpr int sample_rate = 16000;

/// Reads a recording as mono at `sample_rate`, and gives it to `take` in windows of `window_samples`. The last may be
/// shorter. It holds one window at a time. Returns a notice if sound may have been lost. Neither that nor an error
/// names the file.
std::string read_windows(const std::string& path, std::size_t window_samples,
                         const std::function<void(std::span<const float>)>& take);

}  // namespace pumice::whisper
