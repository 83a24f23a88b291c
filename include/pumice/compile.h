#pragma once

#include <memory>
#include <string>

#include <pumice/device.h>
#include <pumice/graph.h>
#include <pumice/weights.h>

namespace pumice {

namespace runtime {
struct ParametersData;
struct ExecutableData;
struct SessionData;
}  // namespace runtime

struct CompileOptions {
  Precision precision = Precision::f32;
  /// Lowers every composite op to primitives, even where the backend has a kernel for it.
  bool force_decomposition = false;
  /// False skips merging and fusion: one kernel a node. The answers stay the same, up to rounding.
  bool optimize = true;
  /// Keeps the graph after each pass for `Executable::pass_log`.
  bool log_passes = false;
};

/// Weights on a device. Each is uploaded once, on first use, however many executables read it.
/// Literals, parts of weights and what is computed from them stay only as long as an executable that reads them.
class PUMICE_API Parameters {
 public:
  explicit Parameters(const Device& device, std::shared_ptr<const WeightSource> source = {});
  /// A template, so that `Parameters(device, {})` is not ambiguous.
  template <class = void>
  Parameters(const Device& device, const NamedTensors& tensors) : Parameters(device, weights_from(tensors)) {}

  const Device& device() const;

 private:
  friend struct runtime::Access;
  std::shared_ptr<runtime::ParametersData> data_;
};

/// What one run costs. A backend leaves at 0 what it does not have.
struct PlanCounts {
  int dispatches = 0;
  int pipelines = 0;
  std::size_t arena_bytes = 0;  ///< For each session.
};

/// A compiled graph. It is immutable, so threads may share it.
class PUMICE_API Executable {
 public:
  const Device& device() const;
  /// The graph as the backend received it, after decomposition and folding. Adding to it is an error.
  const Graph& graph() const;
  PlanCounts counts() const;
  /// The backend's kernels, one a line.
  std::string plan() const;
  /// Empty without `CompileOptions::log_passes`.
  const std::string& pass_log() const;

 private:
  friend struct runtime::Access;
  Executable() = default;
  std::shared_ptr<const runtime::ExecutableData> data_;
};

PUMICE_API Executable compile(const Graph& graph, const Parameters& weights, const CompileOptions& options = {});
/// For a graph without params.
PUMICE_API Executable compile(const Graph& graph, const Device& device, const CompileOptions& options = {});

/// The arena, inputs, outputs and state of one executable, for one thread at a time.
class PUMICE_API Session {
 public:
  explicit Session(const Executable& executable);
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  /// Writes `inputs`, runs once and reads every output. An input that is left out keeps its contents.
  NamedTensors run(const NamedTensors& inputs = {});

  /// The device tensor behind an input, output or state, allocated on first use unless one was bound.
  const DeviceTensor& tensor(const std::string& name);
  /// Makes an input, output or state use `tensor`, such as another session's output.
  /// An output or a state must not share memory with any other tensor of this session.
  void bind(const std::string& name, const DeviceTensor& tensor);
  /// Starts `times` runs, one after the other. Once a session has run with its bindings, this allocates nothing.
  void submit(int times = 1);
  void wait();

 private:
  std::unique_ptr<runtime::SessionData> data_;
};

}  // namespace pumice
