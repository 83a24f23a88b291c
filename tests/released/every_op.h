#pragma once

#include <pumice/graph.h>

namespace released {

/// A graph with an output for each released op.
pumice::Graph graph_of_every_op();

}  // namespace released
