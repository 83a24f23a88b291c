#pragma once

// What the kernels' layout rules are made of. An absent view passes every test.

#include <initializer_list>

#include "plan/view.h"

namespace pumice::plan {

/// Splits one axis alike in every view, into at most `most` dims.
bool share_axis(const std::vector<View*>& views, int axis, std::size_t most);
bool all_flat(const View& view);
/// Whether the last axis is adjacent, and the one before it flat.
bool has_adjacent_rows(const View& view);
bool all_contiguous(std::initializer_list<const View*> views);

/// The memory order of an [N, C, H, W] tensor whose channels are adjacent.
inline Shape channels_last_order() { return {0, 2, 3, 1}; }

}  // namespace pumice::plan
