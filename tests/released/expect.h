#pragma once

// The least that a test needs, so that this program builds against any release with a compiler alone.

#include <optional>
#include <string>
#include <vector>

#include <pumice/error.h>

namespace pm = pumice;

namespace released {

using Floats = std::vector<float>;

/// `scratch` is an empty folder.
using Check = void (*)(const std::string& scratch);
/// For a static initialiser. Returns true.
bool add_check(const char* name, Check check) noexcept;

void expect(bool holds, const std::string& what, const char* file, int line);
bool are_near(const Floats& actual, const Floats& expected);

inline bool mentions(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

template <class Call>
std::optional<pm::ErrorKind> error_of(const Call& call) {
  try {
    call();
  } catch (const pm::Error& error) {
    return error.kind();
  }
  return std::nullopt;
}

}  // namespace released

#define EXPECT(...) released::expect(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)

#define CHECK(name)                                                          \
  void name(const std::string& scratch);                                     \
  [[maybe_unused]] const bool has_##name = released::add_check(#name, name); \
  void name([[maybe_unused]] const std::string& scratch)
