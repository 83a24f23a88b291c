// Registers each instruction set but the best as a backend of its own, "cpu-avx2" for one. A suite that runs on every
// device then forces each of them.

#include <cctype>

#include "backends/cpu/backend.h"

namespace pumice::cpu {
namespace {

class ForcedTarget final : public BackendFactory {
 public:
  ForcedTarget(const Simd& simd, std::string id) : simd_(simd), id_(std::move(id)) {}

  std::vector<DeviceInfo> list() const override { return {{.id = id_, .description = simd_.name}}; }
  std::shared_ptr<Backend> open(int /*index*/, const DeviceOptions& options) const override {
    return open_backend(simd_, options);
  }

 private:
  const Simd& simd_;
  std::string id_;
};

[[maybe_unused]] const bool forced_targets_are_registered = [] {
  for (std::size_t i = 1; i < supported_simd().size(); ++i) {
    const Simd& simd = supported_simd()[i];
    std::string id = "cpu-" + std::string(simd.name);
    for (char& letter : id) letter = letter == ' ' ? '-' : static_cast<char>(std::tolower(letter));
    register_backend(id, std::make_shared<ForcedTarget>(simd, id));
  }
  return true;
}();

}  // namespace
}  // namespace pumice::cpu
