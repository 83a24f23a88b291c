#pragma once

#include <pumice/graph.h>

#include <functional>

#include "plan/kernel.h"

namespace pumice::plan {

class Lowering;
struct Matmul;

/// Emits the kernels of one node, and returns the views of its results.
using Lower = std::vector<View> (*)(Lowering& lowering, const Node& node);

/// What the plan passes need to know of a backend.
struct Target {
  /// How a composite becomes kernels. Null for one that the backend has not opted in to, and so never receives.
  std::function<Lower(const Node&)> lowering_of = [](const Node&) { return Lower{}; };
  /// Whether a conv2d node should become a matmul over unfolded channels-last windows instead of a `Conv`.
  std::function<bool(const Node&)> conv_as_matmul = [](const Node&) { return false; };
  /// Whether a conv2d node's result should be channels-last even if its input is not.
  std::function<bool(const Node&)> wants_channels_last = [](const Node&) { return false; };
  /// Asked about the forms that a kernel marks as optional, such as a fused norm.
  std::function<bool(const Kernel&)> accepts = [](const Kernel&) { return false; };
  /// Rows that are copied for a matmul start on multiples of this many elements.
  std::int64_t matmul_row_multiple = 1;
  /// Whether a matmul's operand is worth that copy merely because it is not so aligned.
  std::function<bool(const Matmul&)> wants_alignment = [](const Matmul&) { return false; };
  /// Under `Precision::int8`, whether a matmul with one constant matrix should have it quantised.
  std::function<bool(const Matmul&)> wants_int8 = [](const Matmul&) { return false; };
  /// The largest magnitude of the sum of quantised weights 2i and 2i + 1. Some processors add such pairs in 16 bits.
  int int8_pair_limit = 256;
  std::size_t max_block_bytes = SIZE_MAX;
};

}  // namespace pumice::plan
