#include "onnx/cases.h"

#include <fmt/core.h>
#include <pumice/error.h>
#include <pumice/onnx.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "core/platform/file.h"

namespace pumice::onnx {
namespace {

Tensor load_case_tensor(const std::string& folder, const char* kind, std::size_t index) {
  const platform::MappedFile file(fmt::format("{}/test_data_set_0/{}_{}.pb", folder, kind, index));
  return load_embedded(parse_tensor(file.bytes()));
}

template <class T, class Matches>
std::string first_mismatch(const Tensor& actual, const Tensor& expected, Matches matches) {
  const std::vector<T> got = actual.to_vector<T>();
  const std::vector<T> wanted = expected.to_vector<T>();
  const auto [a, b] = std::ranges::mismatch(got, wanted, matches);
  return a == got.end() ? "" : fmt::format("element {} is {}, not {}", a - got.begin(), *a, *b);
}

std::string difference(const Tensor& actual, const Tensor& expected, CaseTolerance tolerance) {
  if (actual.type() != expected.type()) return to_string(actual.type()) + " is not " + to_string(expected.type());
  if (!is_float(actual.dtype())) return first_mismatch<std::int64_t>(actual, expected, std::equal_to());
  return first_mismatch<float>(actual, expected, [&](double a, double b) {
    if (!std::isfinite(b)) return a == b || (std::isnan(a) && std::isnan(b));
    return std::abs(a - b) <= tolerance.absolute + tolerance.relative * std::abs(b);
  });
}

NamedTensors run_as_one_graph(const Case& test, const Device& device, Precision precision) {
  const NamedTensors examples = test.inputs();
  const Model model(test.model_path());
  const Graph graph = model.graph({.examples = examples});
  NamedTensors inputs;
  for (const NamedValue& input : graph.inputs()) inputs.set(input.name, examples.at(input.name));
  return pumice::Session(compile(graph, Parameters(device, model.weights()), {.precision = precision})).run(inputs);
}

std::vector<Tensor> run_case(const Case& test, const Device& device, Precision precision, Entry entry) {
  const NamedTensors outputs = entry == Entry::graph
                                   ? run_as_one_graph(test, device, precision)
                                   : Session(test.model_path(), device, {.precision = precision}).run(test.inputs());
  std::vector<Tensor> results;
  for (const auto& output : outputs) results.push_back(output.second);
  return results;
}

}  // namespace

NamedTensors Case::inputs() const {
  NamedTensors tensors;
  for (const ValueSpec& input : spec.graph.inputs)
    tensors.set(input.name, load_case_tensor(folder, "input", tensors.size()));
  return tensors;
}

std::vector<Tensor> Case::expected_outputs() const {
  std::vector<Tensor> tensors(spec.graph.outputs.size());
  for (std::size_t i = 0; i < tensors.size(); ++i) tensors[i] = load_case_tensor(folder, "output", i);
  return tensors;
}

Case load_case(const std::string& folder) {
  return {std::filesystem::path(folder).filename(), folder,
          parse_model(platform::MappedFile(folder + "/model.onnx").bytes())};
}

std::vector<Case> load_cases(const std::string& folder) {
  std::vector<Case> cases;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) cases.push_back(load_case(entry.path()));
  std::ranges::sort(cases, {}, &Case::name);
  return cases;
}

std::string check_case(const Case& test, const Device& device, const CaseTolerance& tolerance, Precision precision,
                       Entry entry) {
  try {
    const std::vector<Tensor> actual = run_case(test, device, precision, entry);
    const std::vector<Tensor> expected = test.expected_outputs();
    for (std::size_t i = 0; i < expected.size(); ++i) {
      const std::string found = difference(actual.at(i), expected[i], tolerance);
      if (!found.empty()) return fmt::format("output {}: {}", i, found);
    }
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

std::vector<test::DeviceUnderTest> one_tier_of_each_device() {
  std::vector<test::DeviceUnderTest> devices = test::devices_under_test();
  std::erase_if(devices, [](const auto& device) { return device.tier == Tier::khr || device.tier == Tier::nv; });
  return devices;
}

}  // namespace pumice::onnx
