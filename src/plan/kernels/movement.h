#pragma once

#include "plan/lowering.h"

namespace pumice::plan {

/// For a view, `concat`, `pad` or `slice_update`: strides where they can express it, and else elementwise copies.
std::vector<View> lower_movement(Lowering& lowering, const Node& node);

}  // namespace pumice::plan
