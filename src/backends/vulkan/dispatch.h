#pragma once

#include <pumice/compile.h>

#include <tuple>

#include "backends/vulkan/hardware.h"
#include "backends/vulkan/shader.h"
#include "plan/plan.h"

namespace pumice::vulkan {

/// The most push constants that every device has.
inline constexpr std::size_t max_params_bytes = 128;

struct PipelineKey {
  const Module* module = nullptr;
  std::vector<std::uint32_t> constants;
  bool watches = false;                      ///< For overflow.
  bool polls = false;                        ///< Its operands.
  std::vector<std::uint32_t> epilogue = {};  ///< The constants of shaders/lib/epilogue.glsl.

  bool operator<(const PipelineKey& other) const {
    if (module != other.module) return std::less<>()(module, other.module);
    return std::tie(watches, polls, constants, epilogue) <
           std::tie(other.watches, other.polls, other.constants, other.epilogue);
  }
};

/// How a dispatch is kept behind those before it.
enum class Wait {
  none,
  barrier,
  counter,   ///< It starts at once, and its shader waits until those before it have finished.
  operands,  ///< It starts at once, and its shader polls its operands until they have been written.
};

inline bool is_relayed(Wait wait) { return wait == Wait::counter || wait == Wait::operands; }

struct Dispatch {
  PipelineKey pipeline;
  std::vector<std::byte> params;
  int pointers = 0;  ///< How many `Pointer`s start the params.
  std::uint32_t groups_x = 1, groups_y = 1, groups_z = 1;
  Wait wait = Wait::none;
  bool uses_counters = false;    ///< Its shader is a relay variant.
  std::vector<int> polled = {};  ///< The storages that its relay variant is able to poll.
  plan::KernelCost cost;
};

/// A graph as dispatches. Pointers name regions: the tables, scratch memory, overflow flags, then the plan's storages.
struct DispatchList {
  static constexpr int table_region = 0, scratch_region = 1, overflow_region = 2, first_storage_region = 3;

  plan::Plan plan;
  std::vector<Dispatch> dispatches;
  std::vector<std::byte> tables;
  std::size_t scratch_bytes = 0;
  std::vector<std::string> overflow_sites = {};  ///< What each flag stands for.
  std::optional<int> polled_block = {};          ///< Of the arena, if any. See `set_aside_polled_storages`.

  PlanCounts counts() const;
};

/// Whether a composite has a kernel on this hardware.
bool has_kernel(const Node& node, const Hardware& hardware);
/// Plans `graph`, which is as `Backend::compile` receives it. This needs no device.
DispatchList make_dispatch_list(const Graph& graph, const Hardware& hardware, const CompileOptions& options);

}  // namespace pumice::vulkan
