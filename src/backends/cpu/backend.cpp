#include "backends/cpu/backend.h"

#include "backends/builtin.h"
#include "backends/cpu/program.h"
#include "backends/cpu/simd/features.h"
#include "core/check.h"
#include "core/platform/system.h"

namespace pumice {
namespace cpu {
namespace {

DeviceInfo describe_processor(const Simd& simd, int threads) {
  return {
      .id = "cpu",
      .description = fmt::format("{}, {}, {} thread{}", processor_name(), simd.name, threads, threads == 1 ? "" : "s"),
      .memory_bytes = platform::physical_memory_bytes()};
}

class HostBackend final : public Backend {
 public:
  HostBackend(const Simd& simd, int threads) : processor_{simd, ThreadPool(threads)} {}

  DeviceInfo info() const override { return describe_processor(processor_.simd, processor_.pool.threads()); }
  std::shared_ptr<Buffer> allocate(std::size_t bytes) override { return processor_.allocator.allocate(bytes); }
  bool supports(const Node& composite) const override { return lowering_of(composite) != nullptr; }
  std::unique_ptr<Program> compile(const Graph& graph, const CompileOptions& options, WeightCache& weights) override {
    return make_program(processor_, graph, options, weights);
  }
  std::size_t peak_memory_bytes() const override { return processor_.allocator.peak_bytes(); }

 private:
  Processor processor_;
};

class HostFactory final : public BackendFactory {
 public:
  std::vector<DeviceInfo> list() const override {
    return {describe_processor(supported_simd()[0], platform::available_cores())};
  }
  std::shared_ptr<Backend> open(int index, const DeviceOptions& options) const override {
    PUMICE_CHECK(index <= 0, "there is no device \"cpu:{}\": all the cores make one device, \"cpu\"", index);
    return open_backend(supported_simd()[0], options);
  }
};

}  // namespace

std::shared_ptr<Backend> open_backend(const Simd& simd, const DeviceOptions& options) {
  constexpr int most_threads = 4096;
  PUMICE_CHECK(options.threads >= 0 && options.threads <= most_threads,
               "cannot run {} threads: give 1 to {}, or 0 for every available core", options.threads, most_threads);
  return std::make_shared<HostBackend>(simd, options.threads > 0 ? options.threads : platform::available_cores());
}

}  // namespace cpu

std::shared_ptr<const BackendFactory> cpu_factory() { return std::make_shared<cpu::HostFactory>(); }

}  // namespace pumice
