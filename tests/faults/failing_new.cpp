#include "faults/failing_new.h"

#include <cstdlib>
#include <new>

namespace pumice::test {
namespace {
thread_local std::int64_t successes_left = -1;
}  // namespace

FailingNew::FailingNew(std::int64_t successes) { successes_left = successes; }
FailingNew::~FailingNew() { successes_left = -1; }
bool FailingNew::has_failed() { return successes_left < 0; }

}  // namespace pumice::test

void* operator new(std::size_t bytes) {
  std::int64_t& left = pumice::test::successes_left;
  void* block = left >= 0 && left-- == 0 ? nullptr : std::malloc(bytes == 0 ? 1 : bytes);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

// AddressSanitizer has its own versions of these, which would not call the one above.
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept { return std::malloc(bytes + 1); }
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t /*bytes*/) noexcept { std::free(block); }
