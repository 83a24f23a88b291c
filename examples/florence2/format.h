#pragma once

#include <string>

#include "florence2/job.h"

namespace pumice::cli {

/// Each of these ends with a line break.
std::string json_line(const Job& job, const Answer& answer);
std::string json_error_line(const Job& job);
std::string readable_text(const Job& job);
std::string sidecar_text(const Job& job);

/// A path's bytes in hex, which JSON carries beside one that is not UTF-8; else empty.
std::string path_bytes(const std::string& path);

}  // namespace pumice::cli
