#pragma once

#include <cstring>
#include <span>

#include "backends/vulkan/dispatch.h"

namespace pumice::vulkan {

/// Turns kernels into dispatches. The limits that every launch must respect are checked here, and nowhere else.
class Encoder {
 public:
  Encoder(Script& script, const Hardware& hardware, Precision precision)
      : script_(script), hardware_(hardware), precision_(precision) {}

  const Hardware& hardware() const { return hardware_; }
  Precision precision() const { return precision_; }
  plan::Plan& plan() { return script_.plan; }

  /// Starts the dispatches of one kernel.
  void begin(const plan::Kernel& kernel);

  /// To the view's first element; null for an absent view.
  Pointer pointer(const plan::View& view) const;
  /// Memory for passing results between the dispatches of the current kernel.
  Pointer scratch(std::size_t bytes);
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
  };

  template <class Shader>
  void launch(typename Shader::Constants constants, const typename Shader::Params& params, const Launch& launch) {
    static_assert(sizeof params <= max_params_bytes);
    constants.subgroup = hardware_.subgroup;
    PipelineKey key{launch.variant != nullptr ? launch.variant : &Shader::portable,
                    std::vector<std::uint32_t>(sizeof constants / 4)};
    std::memcpy(key.constants.data(), &constants, sizeof constants);
    add_dispatch(std::move(key), std::as_bytes(std::span(&params, 1)), Shader::pointers, launch);
  }

 private:
  /// Bytes of one allocation: an arena block, a binding or the scratch memory.
  struct Span {
    std::int64_t allocation;
    std::size_t begin, end;
    bool written;
  };

  void note_access(const plan::View& view, bool written);
  Pointer add_table(std::span<const std::byte> table);
  void add_dispatch(PipelineKey key, std::span<const std::byte> params, int pointers, const Launch& launch);

  Script& script_;
  const Hardware& hardware_;
  Precision precision_;
  plan::KernelCost cost_;
  std::size_t scratch_used_ = 0;
  std::vector<Span> current_, since_barrier_;
};

}  // namespace pumice::vulkan
