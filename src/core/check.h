#pragma once

#include <fmt/core.h>
#include <pumice/error.h>

namespace pumice {

[[noreturn]] PUMICE_API void throw_formatted(ErrorKind kind, fmt::string_view format, fmt::format_args args);

template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> format, Args&&... args) {
  throw_formatted(kind, format, fmt::make_format_args(args...));
}

}  // namespace pumice

// Macros, so that the message's arguments cost nothing while the condition holds.

/// Rejects a caller's argument.
#define PUMICE_CHECK(condition, ...) \
  ((condition) ? void() : ::pumice::fail(::pumice::ErrorKind::invalid_argument, __VA_ARGS__))

/// Guards an invariant of our own.
#define PUMICE_ASSERT(condition) \
  ((condition) ? void()          \
               : ::pumice::fail(::pumice::ErrorKind::internal, "internal error in {}: {}", __func__, #condition))
