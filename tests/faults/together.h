#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <latch>
#include <thread>
#include <vector>

namespace pumice::test {

/// Runs `work(0)` to `work(count - 1)` on threads that start at the same moment.
inline void run_together(int count, const std::function<void(int)>& work) {
  std::latch start(count);
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int index = 0; index < count; ++index) {
    threads.emplace_back([&, index] {
      start.arrive_and_wait();
      EXPECT_NO_THROW(work(index));
    });
  }
}

}  // namespace pumice::test
