#pragma once

#include <cstdio>
#include <string>

#include <pumice/text.h>

namespace pumice::cli {

using pumice::json_string;
using pumice::printable;

/// Writes to standard error at once.
inline void write_error_stream(const std::string& text) {
  std::fputs(text.c_str(), stderr);
  std::fflush(stderr);
}

/// Writes one line to standard error.
inline void note(const std::string& line) { write_error_stream(line + '\n'); }

/// What `--output -` means, for a writer of the library that takes a path. It works on Windows too.
inline constexpr const char* standard_output_path = "/dev/stdout";

}  // namespace pumice::cli
