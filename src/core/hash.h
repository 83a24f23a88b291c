#pragma once

#include <pumice/export.h>

#include <cstddef>
#include <string>

namespace pumice {

/// XXH3-128, as 32 hex digits that tell contents apart. Not cryptographic.
PUMICE_API std::string fingerprint(const void* data, std::size_t bytes);
inline std::string fingerprint(const std::string& text) { return fingerprint(text.data(), text.size()); }

}  // namespace pumice
