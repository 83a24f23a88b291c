#include "core/fork.h"

#include <pthread.h>

#include <atomic>

namespace pumice {

unsigned fork_count() {
  static std::atomic<unsigned> count = 0;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++count; });
  return count;
}

}  // namespace pumice
