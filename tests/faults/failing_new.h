#pragma once

#include <cstdint>

namespace pumice::test {

/// While it lives, this thread's operator new succeeds `successes` times, throws std::bad_alloc once, and recovers.
class FailingNew {
 public:
  explicit FailingNew(std::int64_t successes);
  FailingNew(const FailingNew&) = delete;
  ~FailingNew();

  static bool has_failed();
};

}  // namespace pumice::test
