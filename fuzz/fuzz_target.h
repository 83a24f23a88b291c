#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace pumice::fuzz {

/// Each fuzzer defines this. It may throw `pumice::Error` for bad input; any other end is a finding.
void parse(std::string_view bytes);

/// A folder of this process's own, for the parsers that take paths.
const std::string& scratch_folder();
/// Writes a file there, and returns its path.
std::string write_scratch_file(const std::string& name, std::string_view bytes);

}  // namespace pumice::fuzz
