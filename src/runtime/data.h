#pragma once

// What the public handles point to. Members are ordered so that a backend outlives whatever it made.

#include <pumice/backend.h>

#include <atomic>
#include <mutex>

#include "core/fork.h"
#include "runtime/weight_cache.h"

namespace pumice::runtime {

struct DeviceData {
  std::shared_ptr<Backend> backend;
  DeviceInfo info;
  unsigned forks = platform::fork_count();

  std::atomic<bool> profiling = false;
  std::mutex profile_mutex;
  Profile profile;

  /// Adds one run's kernels after those already there.
  void record(const std::string& graph, std::vector<KernelTime> kernels);
};

struct ParametersData {
  ParametersData(Device device, std::shared_ptr<const WeightSource> source)
      : device(std::move(device)), source(std::move(source)) {}

  Device device;
  std::shared_ptr<const WeightSource> source;
  /// Held while a backend compiles, so that two threads never upload the same weight.
  std::mutex compile_mutex;
  SharedBuffers buffers;
};

struct ExecutableData {
  explicit ExecutableData(std::shared_ptr<ParametersData> source)
      : parameters(std::move(source)), weights(parameters->buffers) {}

  std::shared_ptr<ParametersData> parameters;
  WeightLease weights;
  Graph graph;
  Graph compiled_graph;  ///< With any checks for overflow, and their state.
  std::string pass_log;
  std::vector<std::string> overflow_sites;
  std::unique_ptr<Program> program;
};

/// Throws in a process that was forked after the device was opened.
void check_process(const Device& device);

struct Access {
  static DeviceData& data(const Device& device) { return *device.data_; }
  static const std::shared_ptr<ParametersData>& data(const Parameters& parameters) { return parameters.data_; }
  static const ExecutableData& data(const Executable& executable) { return *executable.data_; }

  static Executable executable(std::shared_ptr<const ExecutableData> data) {
    Executable executable;
    executable.data_ = std::move(data);
    return executable;
  }
};

}  // namespace pumice::runtime
