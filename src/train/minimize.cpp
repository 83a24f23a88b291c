// The optimisers, as updates of states. Every state starts as zeros, so that is what each means before the first step.

#include <pumice/train.h>

#include <cmath>
#include <limits>
#include <set>

#include "ops/rules.h"

namespace pumice::train {
namespace {

constexpr int steps_before_doubling = 2000;

void check_setting(const char* name, double value, double end = std::numeric_limits<float>::max()) {
  PUMICE_CHECK(value >= 0 && value < end, "minimize: {} must be at least 0 and {}, but is {}", name,
               end == 1 ? "below 1" : "finite", value);
}

void check_settings(const AdamW& adam) {
  check_setting("beta1", adam.beta1, 1);
  check_setting("beta2", adam.beta2, 1);
  check_setting("weight_decay", adam.weight_decay);
  PUMICE_CHECK(static_cast<float>(adam.epsilon) > 0, "minimize: epsilon must be above 0, but is {}", adam.epsilon);
}

void check_settings(const Sgd& sgd) {
  check_setting("momentum", sgd.momentum);
  check_setting("weight_decay", sgd.weight_decay);
}

void check_weights(const ops::Values& weights, const Graph& graph) {
  PUMICE_CHECK(!weights.empty(), "minimize: there are no weights");
  std::set<std::string> updated;
  for (const NamedValue& update : graph.updates()) updated.insert(update.name);
  for (const Value& weight : weights) {
    ops::check_present("minimize", "a weight", weight);
    const std::string& name = weight.node().name();
    PUMICE_CHECK(ir::op_of(weight) == ir::Op::state && weight.dtype() == DType::f32,
                 "minimize: each weight must be an f32 state, but one is {} {}", weight.node().op(),
                 ops::describe(weight));
    PUMICE_CHECK(updated.insert(name).second, "minimize: state '{}' would be updated twice", name);
  }
}

/// The states of one optimiser. Those that serve all its weights are named after the first.
class OptimizerStates {
 public:
  explicit OptimizerStates(const Value& first_weight) : graph_(first_weight.graph()), first_(first_weight) {}

  Value beside(const Value& weight, const char* name) {
    return graph_.state(weight.node().name() + "." + name, DType::f32, weight.shape());
  }
  Value scalar(const char* name, DType dtype = DType::f32) {
    return graph_.state(first_.node().name() + "." + name, dtype, {});
  }
  void update_if(const Value& condition, const Value& state, const Value& next) {
    graph_.update(state, select(condition, next, state));
  }

 private:
  Graph graph_;
  Value first_;
};

struct WeightUpdate {
  const ops::Values& weights;
  const ops::Values& gradients;
  Value rate, applies;
};

void update_weights(const AdamW& adam, const WeightUpdate& step, OptimizerStates& states) {
  const auto averaged = [&](const Value& state, const Operand& sample, double beta) {
    Value next = state + subtract(sample, state) * (1 - beta);
    states.update_if(step.applies, state, next);
    return next;
  };
  // The running average of ones is 1 - beta^t, which corrects the others for starting at zero.
  const Value step_size = step.rate / averaged(states.scalar("correction1"), 1, adam.beta1);
  const Value inverse_correction = 1 / averaged(states.scalar("correction2"), 1, adam.beta2);
  const Value decay = 1 - step.rate * adam.weight_decay;
  for (std::size_t i = 0; i < step.weights.size(); ++i) {
    const Value &weight = step.weights[i], &gradient = step.gradients[i];
    const Value first = averaged(states.beside(weight, "moment1"), gradient, adam.beta1);
    const Value second = averaged(states.beside(weight, "moment2"), gradient * gradient, adam.beta2);
    states.update_if(step.applies, weight,
                     weight * decay - step_size * first / (sqrt(second * inverse_correction) + adam.epsilon));
  }
}

void update_weights(const Sgd& sgd, const WeightUpdate& step, OptimizerStates& states) {
  for (std::size_t i = 0; i < step.weights.size(); ++i) {
    const Value& weight = step.weights[i];
    Value direction = sgd.weight_decay > 0 ? step.gradients[i] + weight * sgd.weight_decay : step.gradients[i];
    if (sgd.momentum > 0) {
      const Value velocity = states.beside(weight, "velocity");
      direction = direction + velocity * sgd.momentum;
      states.update_if(step.applies, velocity, direction);
    }
    states.update_if(step.applies, weight, weight - step.rate * direction);
  }
}

/// Adds the step's earlier runs to `gradients`, and tells whether this run is its last.
Value accumulate_runs(ops::Values& gradients, const ops::Values& weights, int runs, OptimizerStates& states) {
  Graph graph = weights[0].graph();
  if (runs == 1) return full(graph, DType::boolean, {}, 1);
  const Value earlier = states.scalar("runs", DType::i32);
  Value is_last = equal(earlier, runs - 1);
  graph.update(earlier, select(is_last, 0, earlier + 1));
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const Value total = states.beside(weights[i], "accumulated");
    gradients[i] = total + gradients[i];
    graph.update(total, select(is_last, 0, gradients[i]));
  }
  return is_last;
}

Value next_loss_scale(const Value& scale, const Value& is_last, const Value& is_finite, OptimizerStates& states) {
  const Value streak = states.scalar("streak", DType::i32);
  states.update_if(is_last, streak, select(is_finite, remainder(streak + 1, steps_before_doubling), 0));
  const Value factor = select(is_finite, select(equal(streak, steps_before_doubling - 1), 2, 1), 0.5);
  return clamp(scale * factor, 0x1p-24, 0x1p64);
}

}  // namespace
}  // namespace pumice::train

namespace pumice {

MinimizeResult minimize(const Value& loss, const std::vector<Value>& weights, const Operand& learning_rate,
                        const MinimizeOptions& options) {
  ops::check_float("minimize", "the loss", loss);
  const Graph graph = loss.graph();
  train::check_weights(weights, graph);
  std::visit([](const auto& optimizer) { train::check_settings(optimizer); }, options.optimizer);
  train::check_setting("max_norm", options.max_norm);
  train::check_setting("loss_scale", options.loss_scale);
  ops::check_option("minimize", "accumulate", options.accumulate, 1);
  Value rate = learning_rate.value();
  if (const std::optional<double>& number = learning_rate.number()) {
    train::check_setting("the learning rate", *number);
    rate = full(graph, DType::f32, {}, *number);
  }
  if (rate && rate.type().elements() == 1) rate = reshape(rate, {});
  ops::check_type("minimize", "the learning rate", rate, {DType::f32, {}});

  train::OptimizerStates states(weights[0]);
  const Value stored_scale = options.loss_scale > 0 ? states.scalar("loss_scale") : Value();
  const Value scale = stored_scale ? select(equal(stored_scale, 0), options.loss_scale, stored_scale) : Value();
  ops::Values slopes = gradients(scale ? ops::as_f32(loss) * scale : loss, weights, options.backward);

  const ir::KeepF32 keep(graph);
  if (scale || options.accumulate > 1) {
    const Value share = full(graph, DType::f32, {}, 1.0 / options.accumulate), factor = scale ? share / scale : share;
    for (Value& slope : slopes) slope = slope * factor;
  }
  const Value is_last = train::accumulate_runs(slopes, weights, options.accumulate, states);
  ops::Values squares;
  for (const Value& slope : slopes) squares.push_back(unsqueeze(sum(slope * slope), 0));
  const Value norm = sqrt(sum(concat(squares, 0)));
  const Value is_finite = less(norm, std::numeric_limits<double>::infinity());
  if (options.max_norm > 0) {
    const Value factor = minimum(options.max_norm / (norm + 1e-6), 1);
    for (Value& slope : slopes) slope = slope * factor;
  }
  const train::WeightUpdate step{weights, slopes, rate, logical_and(is_last, is_finite)};
  std::visit([&](const auto& optimizer) { train::update_weights(optimizer, step, states); }, options.optimizer);
  if (scale) states.update_if(is_last, stored_scale, train::next_loss_scale(scale, is_last, is_finite, states));
  return {norm, step.applies};
}

}  // namespace pumice
