#pragma once

#include <pumice/graph.h>

namespace pumice::ops {

/// x * clamp(x * (1 / 6) + 1 / 2, 0, 1). It is not public API: only a plan's own graph holds it.
Value hard_swish(const Value& x);

}  // namespace pumice::ops
