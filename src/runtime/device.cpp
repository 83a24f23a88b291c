#include <utility>

#include "core/check.h"
#include "runtime/data.h"

namespace pumice {

std::string to_string(Tier tier) {
  switch (tier) {
    case Tier::portable: return "portable";
    case Tier::khr: return "khr";
    case Tier::nv: return "nv";
    default: return "auto";
  }
}

std::string to_string(Precision precision) {
  switch (precision) {
    case Precision::f32: return "f32";
    case Precision::f16: return "f16";
    case Precision::int8: return "int8";
    default: return "auto";
  }
}

Device::Device(std::shared_ptr<Backend> backend) : data_(std::make_shared<runtime::DeviceData>()) {
  PUMICE_CHECK(backend != nullptr, "Device: the backend is null");
  data_->info = backend->info();
  data_->backend = left_to_parent(std::move(backend));
}

const DeviceInfo& Device::info() const { return data_->info; }

Backend& Device::backend() const {
  runtime::check_process(*this);
  return *data_->backend;
}

std::size_t Device::peak_memory_bytes() const { return backend().peak_memory_bytes(); }

void Device::start_profile() const {
  runtime::check_process(*this);
  const std::scoped_lock lock(data_->profile_mutex);
  data_->profile = {};
  data_->profiling = true;
}

Profile Device::stop_profile() const {
  runtime::check_process(*this);
  const std::scoped_lock lock(data_->profile_mutex);
  data_->profiling = false;
  return std::exchange(data_->profile, {});
}

void runtime::check_process(const Device& device) {
  if (Access::data(device).forks == platform::fork_count()) return;
  fail(ErrorKind::unsupported,
       "device '{}' was opened before a fork, so the child cannot use it; open it after forking", device.info().id);
}

void runtime::DeviceData::record(const std::string& graph, std::vector<KernelTime> kernels) {
  const std::scoped_lock lock(profile_mutex);
  const double start =
      profile.kernels.empty() ? 0 : profile.kernels.back().start_us + profile.kernels.back().duration_us;
  for (KernelTime& kernel : kernels) {
    kernel.graph = graph;
    kernel.start_us += start;
    profile.kernels.push_back(std::move(kernel));
  }
}

}  // namespace pumice
