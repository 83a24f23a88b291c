#pragma once

#include <cstring>
#include <span>

#include "backends/vulkan/ordering.h"
#include "plan/kernels/epilogue.h"

namespace pumice::vulkan {

/// Turns kernels into dispatches. The limits that every launch must respect are checked here, and nowhere else.
class Encoder {
 public:
  Encoder(DispatchList& list, const Hardware& hardware) : list_(list), hardware_(hardware) {}

  const Hardware& hardware() const { return hardware_; }

  /// Starts the dispatches of one kernel.
  void begin(const plan::Kernel& kernel);

  /// To the view's first element; null for an absent view.
  Pointer pointer(const plan::View& view) const;
  /// Memory for passing results between the dispatches of the current kernel.
  Pointer scratch(std::size_t bytes);
  /// Where the current kernel reports an overflow; null unless it stores a value that was lowered to f16.
  Pointer overflow_flag();
  /// For sizes and strides that do not fit in the push constants.
  template <class Table>
  Pointer table(const Table& table) {
    return add_table(std::as_bytes(std::span(&table, 1)));
  }

  struct Launch {
    std::int64_t groups;
    std::int64_t loop_trips = 0;  ///< Of the busiest thread.
    const Module* variant = nullptr;
    const char* phase = nullptr;  ///< Names one of several dispatches in a profile.
    /// What a shader with a relay variant loads before its turn. Absent views are ignored.
    std::vector<const plan::View*> early_reads = {};
    /// All else that it loads, if it is able to poll that.
    std::vector<const plan::View*> polled_reads = {};
    const plan::Epilogue* epilogue = nullptr;
    const Module* relay = nullptr;  ///< The relay variant of `variant`.
    std::int64_t layers = 1;        ///< Along the z axis.
  };

  template <class Shader>
  void launch(typename Shader::Constants constants, const typename Shader::Params& params, const Launch& launch) {
    static_assert(sizeof params <= max_params_bytes);
    constants.subgroup = hardware_.subgroup;
    PipelineKey key{launch.variant != nullptr ? launch.variant : &Shader::portable,
                    std::vector<std::uint32_t>(sizeof constants / 4)};
    std::memcpy(key.constants.data(), &constants, sizeof constants);
    if constexpr (requires { params.overflow; }) key.watches = params.overflow.region_plus_one != 0;
    const Module* relay = nullptr;
    if constexpr (requires { Shader::relay; }) {
      static_assert(sizeof params + sizeof(Pointer) <= max_params_bytes, "the address of the counters comes last");
      relay = launch.variant != nullptr ? launch.relay : &Shader::relay;
    }
    add_dispatch(std::move(key), std::as_bytes(std::span(&params, 1)), Shader::pointers, launch, relay);
  }

 private:
  void note_access(std::vector<Access>& accesses, const plan::View& view, bool written) const;
  /// `relay` is null if the shader has no such variant.
  void order(Dispatch& dispatch, const Launch& launch, const Module* relay);
  Pointer add_table(std::span<const std::byte> table);
  void add_dispatch(PipelineKey key, std::span<const std::byte> params, int pointers, const Launch& launch,
                    const Module* relay);

  DispatchList& list_;
  const Hardware& hardware_;
  plan::KernelCost cost_;
  const ir::Origin* lowered_ = nullptr;
  std::size_t scratch_used_ = 0;
  std::vector<Access> current_;
  Ordering ordering_;
  const Module* last_relay_ = nullptr;
};

}  // namespace pumice::vulkan
