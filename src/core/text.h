#pragma once

#include <string>
#include <string_view>

namespace pumice {

/// `describe(item)` for each item, with commas between.
template <class Items, class Describe>
std::string join(const Items& items, Describe describe) {
  std::string text;
  std::string_view separator;
  for (const auto& item : items) {
    text += separator;
    text += describe(item);
    separator = ", ";
  }
  return text;
}

}  // namespace pumice
