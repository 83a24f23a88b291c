#pragma once

// For work on a path's spelling alone. Paths travel as strings, which are UTF-8 on Windows. There, std::filesystem
// would read a string in the system's code page, and MinGW's knows neither links nor network shares.

#include <filesystem>
#include <string>

#include <pumice/export.h>

namespace pumice::platform {

PUMICE_API std::filesystem::path to_path(const std::string& path);
/// With '/' between the names on every system.
PUMICE_API std::string to_text(const std::filesystem::path& path);

/// The same for two spellings that the system's usual file system takes for one name.
PUMICE_API std::string fold_case(const std::string& path);

}  // namespace pumice::platform
