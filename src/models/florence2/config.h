#pragma once

#include <pumice/florence2.h>

namespace pumice::florence2 {

/// Throws for sizes that no graph can be built from.
void check_config(const Config& config);

/// The text half alone of a checkpoint whose config.json is a BART's. Florence-2's text half is one.
PUMICE_API Config load_bart_config(const std::string& folder);

}  // namespace pumice::florence2
