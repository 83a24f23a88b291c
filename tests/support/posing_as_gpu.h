#pragma once

#include <pumice/backend.h>

namespace pumice::test {

/// On a GPU, a search submits several steps at once and runs ahead of what it has read. This shows that on the CPU.
class CpuPosingAsGpu final : public Backend {
 public:
  DeviceInfo info() const override { return {.id = "posing", .is_gpu = true}; }
  std::shared_ptr<Buffer> allocate(std::size_t bytes) override { return cpu_.backend().allocate(bytes); }
  bool supports(const Node& composite) const override { return cpu_.backend().supports(composite); }
  std::unique_ptr<Program> compile(const Graph& graph, const CompileOptions& options, WeightCache& weights) override {
    return cpu_.backend().compile(graph, options, weights);
  }

 private:
  Device cpu_ = Device::open("cpu");
};

}  // namespace pumice::test
