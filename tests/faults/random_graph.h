#pragma once

#include <gtest/gtest.h>

#include <pumice/pumice.h>

namespace pumice::test {

struct RandomGraph {
  Graph graph;
  NamedTensors inputs;  ///< And the contents that the states start with.
  NamedTensors weights;
};

/// The same graph for the same seed, on every platform. Its ops are continuous and keep values near 1,
/// so rounding stays small and any larger difference between two runs is a bug.
/// It computes in f32, and `with_f16` some stretches in f16.
RandomGraph make_random_graph(unsigned seed, int steps, bool with_f16 = false);

/// For the reference backend, with no optimisation.
Executable reference_program(const RandomGraph& sample);
NamedTensors reference_outputs(const RandomGraph& sample);

/// Whether every element is within `tolerance` times the larger of 1 and the expected one.
testing::AssertionResult outputs_agree(const NamedTensors& actual, const NamedTensors& expected,
                                       double tolerance = 1e-4);

}  // namespace pumice::test
