#pragma once

// Liveness, fusion and barriers all rest on what a kernel reads and writes, and no validation layer would see an
// operand that was left out. So a kernel gives every one of its members a role, or does not compile.

#include <optional>
#include <type_traits>
#include <vector>

#include "plan/view.h"

namespace pumice::plan {

/// A member that holds no view.
template <class T>
inline constexpr bool is_setting = std::is_trivially_copyable_v<T>;
template <class T>
inline constexpr bool is_setting<std::vector<T>> = is_setting<T>;

/// The views that are present. One that is updated in place is in both lists.
struct Operands {
  std::vector<View*> reads, writes;
};

/// Adds members to the lists of an `Operands`.
struct Role {
  Operands& operands;
  bool is_read, is_written;

  void operator()(auto&... members) const { (add(members), ...); }

 private:
  void add(View& view) const {
    if (view && is_read) operands.reads.push_back(&view);
    if (view && is_written) operands.writes.push_back(&view);
  }
  void add(std::vector<View>& views) const {
    for (View& view : views) add(view);
  }
  template <class Part>
  void add(std::optional<Part>& part) const {
    if (part) add(*part);
  }
  /// A struct such as an epilogue, which has its own PUMICE_OPERANDS.
  void add(auto& part) const { part.list(operands); }
};

inline constexpr auto settings = []<class... T>(const T&...) {
  static_assert((is_setting<T> && ...), "a member that holds a view is an operand, not a setting");
};

}  // namespace pumice::plan

/// Names each member of a kernel once, in one of `reads(...)`, `writes(...)`, `updates(...)` (in place) or
/// `settings(...)`. The structured binding is there only to count them.
#define PUMICE_OPERANDS(...)                                                                 \
  void list(Operands& operands) {                                                            \
    { [[maybe_unused]] auto& [PUMICE_NAMES_1(__VA_ARGS__)] = *this; }                        \
    [[maybe_unused]] const Role reads{operands, true, false}, writes{operands, false, true}, \
        updates{operands, true, true};                                                       \
    __VA_ARGS__;                                                                             \
  }

#define PUMICE_NAMES_1(role, ...) PUMICE_NAMES_##role __VA_OPT__(, PUMICE_NAMES_2(__VA_ARGS__))
#define PUMICE_NAMES_2(role, ...) PUMICE_NAMES_##role __VA_OPT__(, PUMICE_NAMES_3(__VA_ARGS__))
#define PUMICE_NAMES_3(role, ...) PUMICE_NAMES_##role __VA_OPT__(, PUMICE_NAMES_4(__VA_ARGS__))
#define PUMICE_NAMES_4(role) PUMICE_NAMES_##role
#define PUMICE_NAMES_reads(...) __VA_ARGS__
#define PUMICE_NAMES_writes(...) __VA_ARGS__
#define PUMICE_NAMES_updates(...) __VA_ARGS__
#define PUMICE_NAMES_settings(...) __VA_ARGS__
