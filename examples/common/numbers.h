#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <string>
#include <string_view>

#include "common/command_line.h"

namespace pumice::cli {

/// False unless all of the text is one finite number.
template <class Number>
bool read_number(const std::string& text, Number& number) {
  const char* const last = text.data() + text.size();
  if constexpr (std::is_integral_v<Number>) {
    const auto [end, error] = std::from_chars(text.data(), last, number);
    return error == std::errc() && end == last;
  } else {
    // Apple's from_chars takes no floats.
    char* end = nullptr;
    if constexpr (std::is_same_v<Number, float>) {
      number = std::strtof(text.c_str(), &end);
    } else {
      number = std::strtod(text.c_str(), &end);
    }
    return !text.empty() && end == last && std::isfinite(number);
  }
}

/// Throws a UsageError that expects `form`.
template <class Number, std::size_t Count>
std::array<Number, Count> parse_numbers(std::string_view text, char separator, const char* form) {
  std::array<Number, Count> numbers{};
  for (std::size_t i = 0; i < Count; ++i) {
    text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
    const std::size_t length = i + 1 == Count ? text.size() : std::min(text.find(separator), text.size());
    if (!read_number(std::string(text.substr(0, length)), numbers[i]))
      throw UsageError(std::string("expected ") + form);
    text.remove_prefix(std::min(length + 1, text.size()));
  }
  return numbers;
}

template <class Number>
Number parse_number(std::string_view text, const char* form) {
  return parse_numbers<Number, 1>(text, ' ', form)[0];
}

}  // namespace pumice::cli
