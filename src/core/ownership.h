#pragma once

#include <memory>
#include <utility>

namespace pumice {

/// `part`, as a pointer that also keeps `whole` alive until after `part` is released.
template <class Whole, class Part>
std::shared_ptr<Part> holding(Whole whole, std::shared_ptr<Part> part) {
  struct Owner {
    Whole whole;
    std::shared_ptr<Part> part;
  };
  const auto owner = std::make_shared<Owner>(Owner{std::move(whole), std::move(part)});
  return {owner, owner->part.get()};
}

}  // namespace pumice
