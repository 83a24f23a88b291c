#pragma once

#include <string>

#include <pumice/florence2.h>

namespace pumice::cli {

/// Calls `florence2::locate` or its like, with a progress bar for what it downloads.
std::string locate_with_progress(const std::string& name, decltype(florence2::locate)& locate);

/// Loads what --model and --tokenizer name, downloading a hub name with a progress bar, and shows the model's notices.
florence2::Model load_model(const std::string& name, const Device& device, florence2::ModelOptions options);

}  // namespace pumice::cli
