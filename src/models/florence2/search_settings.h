#pragma once

#include <pumice/search.h>

#include "formats/settings_file.h"

namespace pumice::florence2 {

/// Reads generation_config.json and config.json's `text_config`, key by key, since neither need be complete.
/// Adds a notice for each setting that the search does not apply.
SearchConfig read_search(const Setting& generation, const Setting& text, bool is_microsoft,
                         std::vector<std::string>& notices);

}  // namespace pumice::florence2
