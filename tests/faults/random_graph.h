#pragma once

#include <gtest/gtest.h>

#include <pumice/pumice.h>

namespace pumice::test {

struct RandomGraph {
  Graph graph;
  NamedTensors inputs;
  NamedTensors weights;
};

/// The same f32 graph for the same seed, on every platform. Its ops are continuous and keep values near 1,
/// so rounding stays small and any larger difference between two runs is a bug.
RandomGraph make_random_graph(unsigned seed, int steps);

/// From the reference backend, with no optimisation.
NamedTensors reference_outputs(const RandomGraph& sample);

/// Whether every element is within 1e-4 of the larger of 1 and the expected one.
testing::AssertionResult outputs_agree(const NamedTensors& actual, const NamedTensors& expected);

}  // namespace pumice::test
