#pragma once

#include <memory>
#include <utility>

#include "core/platform/system.h"

namespace pumice {

/// The same object, which a forked child never destroys: its destructor may wait for threads that the child lacks,
/// or call a driver that still serves the parent.
template <class T>
std::shared_ptr<T> left_to_parent(std::shared_ptr<T> object) {
  const unsigned forks = platform::fork_count();
  auto* const owner = new std::shared_ptr<T>(std::move(object));
  return {owner->get(), [owner, forks](T* /*object*/) {
            if (platform::fork_count() == forks) delete owner;
          }};
}

}  // namespace pumice
