#include "backends/vulkan/self_check.h"

#include <fmt/core.h>
#include <pumice/ops.h>

#include <cmath>
#include <limits>
#include <set>

#include "backends/vulkan/kernels/kernels.h"
#include "backends/vulkan/program.h"
#include "shaders/self_check.h"

namespace pumice::vulkan {
namespace {

// ---- Subgroups

struct NoWeights final : WeightCache {
  std::shared_ptr<Buffer> find(const std::string& /*key*/) const override { return nullptr; }
  void store(const std::string& /*key*/, std::shared_ptr<Buffer> /*buffer*/) override {}
};

/// What shaders/self_check.comp stores for each thread.
struct ThreadReport {
  std::uint32_t subgroups, index, opposite, unused;
};

std::vector<ThreadReport> probe_subgroups(VulkanBackend& backend) {
  const int threads = widest_workgroup(backend.hardware());
  DispatchList list{};
  list.plan.storages.push_back({.kind = plan::Storage::Kind::binding, .slot = 0});
  Encoder(list, backend.hardware())
      .launch<shaders::SelfCheck>({.threads = threads}, {Pointer{DispatchList::first_storage_region + 1, 0}}, {1});
  NoWeights weights;
  const VulkanProgram program(backend, std::move(list), 0, weights);

  std::vector<ThreadReport> reports(threads);
  const std::shared_ptr<Buffer> result = backend.allocate(threads * sizeof(ThreadReport));
  const std::unique_ptr<Runner> runner = program.make_runner();
  runner->bind({result});
  runner->submit(1);
  result->read(0, reports.data(), result->size());
  return reports;
}

std::string check_subgroups(VulkanBackend& backend) {
  const std::vector<ThreadReport> reports = probe_subgroups(backend);
  const std::uint32_t size = backend.hardware().subgroup;
  std::set<std::uint32_t> indices;
  for (const ThreadReport& report : reports) {
    if (report.subgroups == 0) return "a shader's stores do not arrive";
    if (report.subgroups != reports.size() / size)
      return fmt::format("subgroups have {} threads, where the driver says {}", reports.size() / report.subgroups,
                         size);
    if (report.opposite != (report.index ^ (size - 1))) return "subgroup shuffles read the wrong thread";
    if (report.index >= reports.size() || !indices.insert(report.index).second)
      return "threads are numbered wrongly within their subgroups";
  }
  return {};
}

// ---- Kernels

/// Ties that go down and up, their neighbours, and the ends of the range. Vulkan lets a device flush subnormals.
Tensor hard_to_round() {
  constexpr float infinity = std::numeric_limits<float>::infinity(), nan = std::numeric_limits<float>::quiet_NaN();
  return Tensor({12}, {2049, 2051, -2049, -2051, 2049.25F, 2050.75F, 0.3F, 65519, 65520, -1e9F, -infinity, nan});
}

constexpr const char* rounding_output = "rounding to f16";

/// One use of each kind of kernel that rests on an assumption. Each output is named for what it shows.
Graph known_answer_graph(NamedTensors& inputs) {
  Graph graph("self-check");
  const auto input = [&](const Tensor& tensor) {
    const std::string name = std::to_string(inputs.size());
    inputs.set(name, tensor);
    return graph.input(name, tensor.dtype(), tensor.shape());
  };
  std::uint32_t seed = 0;
  const auto halves = [&](const Shape& shape) { return input(scattered_halves(shape, ++seed)); };

  graph.output(rounding_output, cast(input(hard_to_round()), DType::f16));
  const Value weight = graph.constant(scattered_halves({128, 128}, ++seed));
  graph.output("a matrix product", linear(halves({96, 128}), weight));
  const Value q = halves({1, 1, 64, 32}), k = halves({1, 1, 96, 32}), v = halves({1, 1, 96, 32});
  graph.output("attention", attention(q, k, v, {.scale = 1}));
  // These form a relay, where the device has them, that is long enough to poll its operands.
  Value chain = halves({1, 128});
  for (int i = 0; i < 5; ++i) chain = linear(chain, weight) * 0.25;
  graph.output("a chain of small products", chain);
  return graph;
}

/// Within `tolerance` times the largest finite value of `expected`.
bool agrees_with(const std::vector<float>& actual, const std::vector<float>& expected, float tolerance) {
  float largest = 0;
  for (const float value : expected) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  return std::ranges::equal(actual, expected, [&](float a, float b) {
    return a == b || std::abs(a - b) <= tolerance * largest || (std::isnan(a) && std::isnan(b));
  });
}

std::string check_kernels(const Device& device) {
  NamedTensors inputs;
  const Graph graph = known_answer_graph(inputs);
  const NamedTensors actual = Session(compile(graph, device)).run(inputs);
  for (const auto& [name, expected] : Session(compile(graph, Device::open("cpu", {.threads = 1}))).run(inputs)) {
    const float tolerance = name == rounding_output ? 0 : 0.01F;
    if (!agrees_with(actual.at(name).to_vector<float>(), expected.to_vector<float>(), tolerance))
      return name + " gives wrong answers";
  }
  return {};
}

}  // namespace

Tensor scattered_halves(const Shape& shape, std::uint32_t seed) {
  Tensor tensor(DType::f32, shape);
  for (float& value : tensor.mutable_values<float>()) {
    seed = seed * 1664525 + 1013904223;
    value = static_cast<float>((seed >> 16) % 33) / 16 - 1;
  }
  return tensor.to(DType::f16);
}

std::string self_check(const std::shared_ptr<VulkanBackend>& backend) {
  // Under subgroups of another size, the kernels could write out of bounds or never end.
  const std::string fault = check_subgroups(*backend);
  return fault.empty() ? check_kernels(Device(backend)) : fault;
}

}  // namespace pumice::vulkan
