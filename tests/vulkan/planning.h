#pragma once

// Plans graphs for recorded hardware, with no device.

#include <pumice/backend.h>

#include "backends/vulkan/dispatch.h"
#include "passes/graph/passes.h"
#include "vulkan/florence2_base.h"

namespace pumice::vulkan {

inline Hardware h100(Tier tier) {
  return {.tier = tier,
          .relays = tier != Tier::portable,
          .compute_units = 132,
          .subgroup = 32,
          .max_threads = 1024,
          .shared_bytes = 49152};
}

/// Decomposes as the Vulkan backend would on this hardware.
class PlanningBackend final : public Backend {
 public:
  explicit PlanningBackend(const Hardware& hardware) : hardware_(hardware) {}
  DeviceInfo info() const override { return {}; }
  bool supports(const Node& node) const override { return has_kernel(node, hardware_); }
  std::shared_ptr<Buffer> allocate(std::size_t) override { return {}; }
  std::unique_ptr<Program> compile(const Graph&, const CompileOptions&, WeightCache&) override { return {}; }

 private:
  Hardware hardware_;
};

inline DispatchList dispatch_list_for(const Graph& graph, const Hardware& hardware) {
  const auto weights = std::make_shared<test::BaseTypes>();
  return make_dispatch_list(passes::prepare(graph, weights, PlanningBackend(hardware), {}).graph, hardware, {});
}

}  // namespace pumice::vulkan
