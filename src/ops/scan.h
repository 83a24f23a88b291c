#pragma once

#include <functional>

#include "ops/rules.h"

namespace pumice::ops {

/// Joins an earlier entry with a later one, elementwise. It must be associative.
using Combine = std::function<Values(const Values& earlier, const Values& later)>;

/// Entry i along axis 1 of the results joins entries 0..i of `parts`. The work is linear, in 2 log2(length) levels.
Values prefix_scan(const Values& parts, const Combine& combine);

}  // namespace pumice::ops
