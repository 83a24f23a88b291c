#pragma once

// What the tests of hand-written models share.

#include <gtest/gtest.h>
#include <pumice/onnx.h>
#include <pumice/pumice.h>

#include <filesystem>

#include "onnx/writer.h"

namespace pumice::onnx::writer {

using Floats = std::vector<float>;

inline Model parse(const Bytes& graph, int opset = 18) {
  const Bytes bytes = model(graph, opset);
  return Model::from_bytes(bytes.data(), bytes.size());
}

inline NamedTensors run_imported(const Device& device, const Model& source, const Graph& graph,
                                 const NamedTensors& given, Precision precision) {
  NamedTensors inputs;
  for (const auto& [name, value] : graph.inputs()) inputs.set(name, given.at(name).to(value.dtype()));
  return pumice::Session(compile(graph, Parameters(device, source.weights()), {.precision = precision})).run(inputs);
}

inline NamedTensors run_on(const Device& device, const Model& source, const NamedTensors& inputs,
                           Precision precision = Precision::f32) {
  return run_imported(device, source, source.graph({.examples = inputs}), inputs, precision);
}

/// The first output, from the reference backend.
inline Floats run(const Model& source, const ImportOptions& options = {}) {
  const Graph graph = source.graph(options);
  const NamedTensors outputs = run_imported(Device::open("reference"), source, graph, options.examples, Precision::f32);
  return outputs.at(graph.outputs()[0].name).to_vector<float>();
}

template <class Action>
testing::AssertionResult fails_with(Action action, ErrorKind kind, const std::string& part) {
  try {
    action();
  } catch (const Error& error) {
    if (error.kind() == kind && std::string(error.what()).find(part) != std::string::npos)
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << "kind " << static_cast<int>(error.kind()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

inline testing::AssertionResult is_refused(const Bytes& graph, ErrorKind kind, const std::string& part,
                                           const ImportOptions& options = {}) {
  return fails_with([&] { parse(graph).graph(options); }, kind, part);
}

/// An empty folder for the running test, in the build folder.
inline std::filesystem::path fresh_folder() {
  std::filesystem::path folder = PUMICE_ONNX_SCRATCH;
  folder /= testing::UnitTest::GetInstance()->current_test_info()->name();
  std::filesystem::remove_all(folder);
  std::filesystem::create_directories(folder);
  return folder;
}

}  // namespace pumice::onnx::writer
