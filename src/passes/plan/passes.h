#pragma once

// Passes that make and improve a plan. Each is defined in the file of its name.

#include <pumice/graph.h>

#include "plan/plan.h"

namespace pumice::passes {

/// One kernel for each node that computes, strides for each that does not, and copies where a kernel needs them.
plan::Plan lower_to_kernels(const Graph& graph, const plan::Target& target);

/// Moves scales, biases, activations, residuals and casts into the matmul or convolution before them.
void fuse_epilogues(plan::Plan& plan, const plan::Target& target);

/// Joins chains of elementwise kernels.
void fuse_elementwise(plan::Plan& plan, const plan::Target& target);

/// Removes copies by having their source written where the copy would put it.
void forward_stores(plan::Plan& plan, const plan::Target& target);

/// Moves layer norms into the convolution before them or the matmul after them.
void fuse_norms(plan::Plan& plan, const plan::Target& target);

/// Moves a ReLU or a leaky one into the convolutions that read it.
void fuse_input_activations(plan::Plan& plan, const plan::Target& target);

/// Joins a matmul with the one that reads it.
void fuse_mlps(plan::Plan& plan, const plan::Target& target);

/// Joins a matmul with the attention whose queries it makes.
void fuse_query_projections(plan::Plan& plan, const plan::Target& target);

/// Turns the constant matrices of the matmuls that the target wants into bytes, with a scale for each output channel.
void quantize_weights(plan::Plan& plan, const plan::Target& target);

/// Places temporaries in the arena, so that those never alive together share memory.
void plan_memory(plan::Plan& plan, const plan::Target& target);

}  // namespace pumice::passes
