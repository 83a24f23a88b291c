#include "backends/vulkan/overflow_flags.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "passes/graph/overflow.h"

namespace pumice::vulkan {

void OverflowWatch::check() const {
  const std::scoped_lock lock(mutex_);
  for (OverflowFlags* flags : flags_) {
    if (flags->submitter_ == std::this_thread::get_id()) flags->throw_first();
  }
}

OverflowFlags::OverflowFlags(const Context& context, OverflowWatch& watch, const std::vector<std::string>& sites)
    : watch_(watch),
      sites_(sites),
      block_(context, sites.size() * sizeof(std::uint32_t), Block::Place::host_for_shaders) {
  std::memset(block_.mapped(), 0, block_.bytes());
  const std::scoped_lock lock(watch.mutex_);
  watch.flags_.insert(this);
}

OverflowFlags::~OverflowFlags() {
  const std::scoped_lock lock(watch_.mutex_);
  watch_.flags_.erase(this);
}

void OverflowFlags::check() {
  const std::scoped_lock lock(watch_.mutex_);
  throw_first();
}

void OverflowFlags::throw_first() {
  const std::span words(reinterpret_cast<std::uint32_t*>(block_.mapped()), sites_.size());
  const auto first = std::ranges::find(words, 1U);
  if (first == words.end()) return;
  std::ranges::fill(words, 0U);
  passes::throw_overflow(sites_[first - words.begin()]);
}

}  // namespace pumice::vulkan
