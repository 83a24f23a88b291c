#pragma once

// Gradients, and optimisers that keep the weights in states. See docs/training.md.

#include <variant>
#include <vector>

#include <pumice/ops.h>

namespace pumice {

struct GradientOptions {
  /// With any, the backward pass keeps only these values, and computes the others again as it needs them.
  std::vector<Value> checkpoints = {};
};

/// The gradient of `loss`, a float of one element, with respect to each of `values`, as new values of the same graph.
/// It is zeros for a value that the loss does not depend on. Throws an error that names the op if the loss depends on
/// a value only through ops that have no gradient, such as `argmax`.
PUMICE_API std::vector<Value> gradients(const Value& loss, const std::vector<Value>& values,
                                        const GradientOptions& options = {});

/// As in PyTorch, with the same defaults.
struct AdamW {
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0.01;
};

/// As in PyTorch, with the same defaults.
struct Sgd {
  double momentum = 0;
  double weight_decay = 0;
};

struct MinimizeOptions {
  std::variant<AdamW, Sgd> optimizer = AdamW();
  /// The gradients are scaled down together when their Euclidean norm is above this. 0 for no clipping.
  double max_norm = 0;
  /// The weights change in every n-th run, by the mean gradient of those n.
  int accumulate = 1;
  /// For f16 activations: what the loss is multiplied by at first. That is halved after each skipped step, and doubled
  /// after 2,000 steps without one. 0 for no scaling.
  double loss_scale = 0;
  GradientOptions backward = {};
};

/// Scalars to output, if they are wanted.
struct MinimizeResult {
  Value gradient_norm;  ///< f32, before clipping. It covers the runs of this step so far.
  Value updated;        ///< bool: whether this run changed the weights. A step with a norm that is not finite does not.
};

/// Makes each run of the graph a step of training. `weights` are f32 states, which it updates. `learning_rate` is a
/// number or an f32 of one element. What the optimiser remembers is in new states, whose names start with a weight's.
PUMICE_API MinimizeResult minimize(const Value& loss, const std::vector<Value>& weights, const Operand& learning_rate,
                                   const MinimizeOptions& options = {});

}  // namespace pumice
