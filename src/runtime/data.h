#pragma once

// What the public handles point to. Members are ordered so that a backend outlives whatever it made.

#include <pumice/backend.h>

#include <atomic>
#include <mutex>
#include <unordered_map>

namespace pumice::runtime {

struct DeviceData {
  std::shared_ptr<Backend> backend;
  DeviceInfo info;

  std::atomic<bool> profiling = false;
  std::mutex profile_mutex;
  Profile profile;

  /// Adds one run's kernels after those already there.
  void record(const std::string& graph, std::vector<KernelTime> kernels);
};

struct ParametersData final : WeightCache {
  ParametersData(Device device, std::shared_ptr<const WeightSource> source)
      : device(std::move(device)), source(std::move(source)) {}

  std::shared_ptr<Buffer> find(const std::string& key) const override;
  void store(const std::string& key, std::shared_ptr<Buffer> buffer) override;

  Device device;
  std::shared_ptr<const WeightSource> source;
  /// Held while a backend compiles, so that two threads never upload the same weight.
  std::mutex compile_mutex;
  mutable std::mutex buffers_mutex;
  std::unordered_map<std::string, std::shared_ptr<Buffer>> buffers;
};

struct ExecutableData {
  std::shared_ptr<ParametersData> parameters;
  Graph graph;
  Graph compiled_graph;  ///< With any checks for overflow, and their state.
  std::string pass_log;
  std::vector<std::string> overflow_sites;
  std::unique_ptr<Program> program;
};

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
