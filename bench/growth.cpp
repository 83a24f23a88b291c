// Building, compiling and running graphs of many small nodes, at one and ten times the size.
// Linear work takes ten to twenty times as long, as it outgrows the caches; quadratic work up to a hundred times.

#include <fmt/core.h>
#include <pumice/pumice.h>

#include <algorithm>
#include <optional>
#include <stdexcept>

#include "bench.h"
#ifdef PUMICE_BENCH_VULKAN_PLANS
#include "backends/vulkan/dispatch.h"
#endif

namespace pumice::bench {
namespace {

/// A graph over 2 x 2 matrices, with its data. The inputs are all ones, so arithmetic gives its results.
struct GrownGraph {
  Graph graph;
  NamedTensors inputs, weights;
  float expected = 0;  ///< Each entry of each output, in the first run.
  int names = 0;

  std::string name() { return std::to_string(names++); }
  Value input() {
    const std::string port = name();
    inputs.set(port, Tensor({2, 2}, {1, 1, 1, 1}));
    return graph.input(port, DType::f32, {2, 2});
  }
  /// A product with it leaves a matrix of equal entries as it is.
  Value averaging_weight() {
    const std::string param = name();
    weights.set(param, Tensor({2, 2}, {0.5, 0.5, 0.5, 0.5}));
    return graph.param(param, DType::f32, {2, 2});
  }
  void output(const Value& value, float entries) {
    graph.output(name(), value);
    expected = entries;
  }
};

/// Each view of the chain is read too.
void grow_views(GrownGraph& g, int size) {
  Value view = g.averaging_weight(), total = g.input();
  for (int i = 0; i < size; ++i) {
    view = transpose(view, 0, 1);
    total = total + view;
  }
  g.output(total, 1 + static_cast<float>(size) / 2);
}

void grow_params(GrownGraph& g, int size) {
  Value x = g.input();
  for (int i = 0; i < size; ++i) x = linear(x * 0.5, g.averaging_weight()) + g.averaging_weight();
  g.output(x, 1);
}

/// Products of one input, which are merged.
void grow_siblings(GrownGraph& g, int size) {
  const Value x = g.input();
  for (int i = 0; i < size; ++i) g.output(linear(x, g.averaging_weight()), 1);
}

/// An unrolled recurrence that gives every step's result.
void grow_steps(GrownGraph& g, int size) {
  const Value w = g.averaging_weight();
  std::vector<Value> steps{g.input()};
  for (int i = 0; i < size; ++i) steps.push_back(relu(linear(steps.back(), w)));
  g.output(concat(steps, 0), 1);
}

/// Steps that are read again in reverse, as by a backward pass, so that all are alive at once.
void grow_lifetimes(GrownGraph& g, int size) {
  std::vector<Value> steps{g.input()};
  for (int i = 0; i < size; ++i) steps.push_back(softmax(steps.back()));
  Value x = steps.back();
  for (int i = size - 1; i > 0; --i) x = softmax(x * steps[i]);
  g.output(x, 0.5);
}

/// A delay line.
void grow_states(GrownGraph& g, int size) {
  Value x = g.input();
  for (int i = 0; i < size; ++i) {
    const Value state = g.graph.state(g.name(), DType::f32, {2, 2});
    g.graph.update(state, x);
    x = state;
  }
  g.output(x, 0);
}

void grow_outputs(GrownGraph& g, int size) {
  for (int i = 0; i < size; ++i) g.output(g.input() + 1, 2);
}

using Grow = void (*)(GrownGraph&, int);

/// The milliseconds of each phase.
Figures time_phases(const Settings& settings, const char* name, Grow grow, int size) {
  Figures times;
  const auto time = [&](const char* phase, const std::function<void()>& run) {
    times.emplace_back(phase, median_ms(run, settings.repeats_or(3, 3), 0));
  };
  GrownGraph made;
  time("build", [&] { grow(made = GrownGraph(), size); });
  std::optional<Executable> executable;
  time("compile",
       [&] { executable = compile(made.graph, Parameters(settings.device, made.weights), {settings.precision}); });
#ifdef PUMICE_BENCH_VULKAN_PLANS
  const vulkan::Hardware gpu{.relays = true, .compute_units = 132, .subgroup = 32};
  time("vulkan plan", [&] { vulkan::make_dispatch_list(executable->graph(), gpu, {}); });
#endif
  time("session", [&] {
    const NamedTensors outputs = Session(*executable).run(made.inputs);
    for (const NamedValue& output : made.graph.outputs()) {
      const std::span<const float> entries = outputs.at(output.name).values<float>();
      if (std::ranges::count(entries, made.expected) != std::ssize(entries)) {
        throw std::runtime_error(fmt::format("{} {}: output '{}' is not {}", size, name, output.name, made.expected));
      }
    }
  });
  return times;
}

}  // namespace

void run_growth(const Settings& settings) {
  constexpr int size = 2000;
  const std::vector<std::pair<const char*, Grow>> workloads{
      {"views", grow_views},         {"params", grow_params}, {"siblings", grow_siblings}, {"steps", grow_steps},
      {"lifetimes", grow_lifetimes}, {"states", grow_states}, {"outputs", grow_outputs}};
  for (const auto& [name, grow] : workloads) {
    const Figures small = time_phases(settings, name, grow, size), large = time_phases(settings, name, grow, 10 * size);
    for (std::size_t i = 0; i < small.size(); ++i) {
      report(fmt::format("{} {}, {}", size, name, small[i].first), small[i].second,
             {{"ms_at_ten_times", large[i].second}, {"growth", large[i].second / small[i].second}});
    }
  }
}

}  // namespace pumice::bench
