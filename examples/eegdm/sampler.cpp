// DDPM with a cosine schedule, for a network that predicts v. The step counter and the signal are states, and the
// noise follows from the seed and the step, so the host has nothing to do between steps.

#include <cmath>
#include <numbers>

#include <pumice/array_ops.h>

#include "eegdm/backbone.h"

namespace pumice::eegdm {
namespace {

/// Row t holds a to e of: clean = clamp(a x - b v, -1, 1), and next x = c clean + d x + e noise.
Tensor schedule_table() {
  const auto cosine = [](int t) {
    return std::pow(std::cos((static_cast<double>(t) / diffusion_steps + 0.008) / 1.008 * std::numbers::pi / 2), 2);
  };
  std::vector<float> table;
  double before = 1;  // The signal's share of the variance, one step earlier.
  for (int t = 0; t < diffusion_steps; ++t) {
    const double beta = std::min(1 - cosine(t + 1) / cosine(t), 0.999), share = before * (1 - beta);
    const double kept = (1 - before) / (1 - share);
    for (const double entry : {std::sqrt(share), std::sqrt(1 - share), std::sqrt(before) * beta / (1 - share),
                               std::sqrt(1 - beta) * kept, std::sqrt(kept * beta)}) {
      table.push_back(static_cast<float>(entry));
    }
    before = share;
  }
  return Tensor({diffusion_steps, 5}, table);
}

}  // namespace

Graph build_sampler(const Weights& weights, std::int64_t batch, std::int64_t length) {
  Graph graph("eegdm sample");
  const Value seed = graph.input("seed", DType::i32, {}), runs = graph.state("runs", DType::i32, {});
  const Value signal = graph.state("signal", DType::f32, {batch, channel_count(weights), length});
  const auto noise = [&](const Value& t) {
    return random_normal(concat({reshape(seed, {1}), reshape(t, {1})}, 0), signal.shape());
  };
  const Value step = diffusion_steps - 1 - runs;
  const Value x = select(equal(runs, 0), noise(step + 1), signal);
  const Value v = run_backbone(model_scope(graph, weights), x, step).prediction;
  const std::vector<Value> k = split(gather(graph.constant(schedule_table()), step), {1, 1, 1, 1, 1}, 0);
  graph.update(signal, k[2] * clamp(k[0] * x - k[1] * v, -1, 1) + k[3] * x + k[4] * noise(step));
  graph.update(runs, remainder(runs + 1, sampler_runs));
  return graph;
}

}  // namespace pumice::eegdm
