#pragma once

#include <cstdio>
#include <string>

#include <pumice/text.h>

namespace pumice::cli {

using pumice::json_string;
using pumice::printable;

/// Writes one line to standard error.
inline void note(const std::string& line) { std::fputs((line + '\n').c_str(), stderr); }

/// What `--output -` means, for a writer of the library that takes a path. It works on Windows too.
inline constexpr const char* standard_output_path = "/dev/stdout";

}  // namespace pumice::cli
