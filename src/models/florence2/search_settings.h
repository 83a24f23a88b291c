#pragma once

#include <pumice/florence2.h>

#include "formats/settings_file.h"

namespace pumice::florence2 {

/// Reads generation_config.json and config.json's `text_config`, key by key, since neither need be complete.
/// Adds a notice for each setting that the search does not apply.
SearchConfig read_search(const Setting& generation, const Setting& text, bool is_microsoft,
                         std::vector<std::string>& notices);

/// Large checkpoints prefer <s> for ever, and without the n-gram ban nothing else ends that run. This stops it at
/// three.
SearchConfig with_run_limit(SearchConfig search);

/// The checkpoint's settings, with those of the request over them.
SearchConfig search_for(SearchConfig search, const Request& request, int vocabulary_size);

}  // namespace pumice::florence2
