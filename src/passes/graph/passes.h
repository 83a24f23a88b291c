#pragma once

// Passes from graph to graph. Each is defined in the file of its name.

#include <pumice/backend.h>

#include <functional>

namespace pumice::passes {

/// Replaces params with constants that read `source`, after checking each one's presence, shape and dtype.
Graph bind_params(const Graph& graph, const std::shared_ptr<const WeightSource>& source);

/// Decomposes composites until only primitives and those that `keep` accepts are left.
Graph decompose(const Graph& graph, const std::function<bool(const Node&)>& keep);

/// Runs f32 matrix work, and the ops around it that are safe in half precision, in f16.
Graph lower_precision(const Graph& graph);

/// Replaces nodes over constants with constants. Views stay, as they cost nothing.
Graph fold_constants(const Graph& graph);

Graph remove_duplicates(const Graph& graph);
Graph remove_dead_nodes(const Graph& graph);

/// Moves the numbers that queries and keys are multiplied by into their attention's scale.
Graph fold_attention_scales(const Graph& graph);

/// Moves a constant factor for each channel, as of a batch norm, into the filters of the f32 convolution before it.
Graph fold_filter_scales(const Graph& graph);

/// Makes one activation, which an epilogue can take, of the five f32 ops that spell a hard swish, if that is `wanted`.
Graph find_hard_swishes(const Graph& graph, const std::function<bool(const Node&)>& wanted);

/// Joins matmuls of one input with constant matrices into one wider matmul, biases included.
Graph merge_siblings(const Graph& graph);

/// Rewrites the chosen convolutions as matmuls over windows of a channels-last input.
Graph conv_to_matmul(const Graph& graph, const std::function<bool(const Node&)>& chosen);

/// What a backend is given to compile.
struct Prepared {
  Graph graph;
  Graph unwatched;       ///< Before `watch_overflow`, so with only the states that its author knows.
  std::string log = {};  ///< The graph after each pass, if that was asked for.
  std::vector<std::string> overflow_sites = {};  ///< See `watch_overflow`.
};

/// The passes that every backend's graph goes through.
Prepared prepare(const Graph& graph, const std::shared_ptr<const WeightSource>& source, const Backend& backend,
                 const CompileOptions& options);

}  // namespace pumice::passes
