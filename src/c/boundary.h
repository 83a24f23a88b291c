#pragma once

// What every function of <pumice/c.h> does at the boundary: it checks what C gives it, and lets no exception out.

#include <initializer_list>
#include <string>
#include <vector>

#include <pumice/c.h>
#include <pumice/device.h>
#include <pumice/image.h>

#include "core/check.h"

struct pumice_device {
  pumice::Device device;
  std::string description;
};

struct pumice_image {
  pumice::Image image;
  std::string notice = {};
};

namespace pumice::c {

/// For a catch block. It keeps the message for `pumice_last_error`.
pumice_status status_of_exception() noexcept;

/// Hands what `make` returns to the caller.
template <class Handle, class Make>
pumice_status create(Handle** handle, const Make& make) noexcept {
  try {
    PUMICE_CHECK(handle != nullptr, "the address for the new handle is null");
    *handle = nullptr;
    *handle = new Handle(make());
    return PUMICE_OK;
  } catch (...) {
    return status_of_exception();
  }
}

template <class T>
T* required(T* pointer, const char* name) {
  PUMICE_CHECK(pointer != nullptr, "{} is null", name);
  return pointer;
}

inline std::string text_or(const char* text, const char* otherwise = "") { return text != nullptr ? text : otherwise; }

void copy_options(const void* given, void* known, std::size_t known_size);

/// The caller's header may be older, so that its struct is shorter; or newer, if it leaves the new members zero.
template <class Options>
Options read_options(const Options* given) {
  Options options = {};
  if (given != nullptr) copy_options(given, &options, sizeof options);
  return options;
}

/// A null handle has no items.
template <class Handle, class Item>
const Item* list_of(const Handle* handle, std::vector<Item> Handle::*items, std::size_t* count) {
  if (count != nullptr) *count = handle != nullptr ? (handle->*items).size() : 0;
  return handle != nullptr ? (handle->*items).data() : nullptr;
}

template <class Choice>
Choice choice_named(const std::string& what, const std::string& name, std::initializer_list<Choice> choices) {
  std::string names;
  for (const Choice choice : choices) {
    if (to_string(choice) == name) return choice;
    names += (names.empty() ? "" : ", ") + to_string(choice);
  }
  fail(ErrorKind::invalid_argument, "{} is '{}', but must be one of {}", what, name, names);
}

inline Precision precision_named(const std::string& name) {
  return choice_named("precision", name, {Precision::automatic, Precision::f32, Precision::f16, Precision::int8});
}

}  // namespace pumice::c
