#pragma once

#include <string>

namespace pumice::cli {

/// The folder that --model means: itself, or a hub name's, downloaded with a progress bar if need be.
std::string checkpoint_folder(const std::string& model);

}  // namespace pumice::cli
