#pragma once

#include <pumice/florence2.h>

namespace pumice::florence2 {

/// Throws for sizes that no graph can be built from.
void check_config(const Config& config);

}  // namespace pumice::florence2
