#pragma once

// How an overflow that `lower_precision` caused becomes an error. Vulkan's kernels watch their own stores. For every
// other backend the checks are added to the graph.

#include <pumice/compile.h>

namespace pumice::passes {

/// A base of the backends that check the results of lowered nodes themselves.
class PUMICE_API WatchesOverflow {};

/// `site` is the label of a lowered node.
[[noreturn]] void throw_overflow(const std::string& site);

/// An i32 state that `watch_overflow` adds: 0, or 1 + the index of the first site that overflowed.
inline constexpr const char* overflow_state = "pumice:overflow";

/// Checks each lowered node that can overflow, and lists their labels in `sites`.
Graph watch_overflow(const Graph& graph, std::vector<std::string>& sites);

}  // namespace pumice::passes
