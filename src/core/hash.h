#pragma once

#include <cstddef>
#include <string>

namespace pumice {

/// 32 hex digits that tell contents apart. Not cryptographic.
std::string fingerprint(const void* data, std::size_t bytes);
inline std::string fingerprint(const std::string& text) { return fingerprint(text.data(), text.size()); }

}  // namespace pumice
