#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

namespace pumice::cli {

/// Threads that start tasks in the order given. Destruction drops those not yet started, and waits for the rest.
class Workers {
 public:
  explicit Workers(std::size_t threads);
  ~Workers();

  std::future<void> start(std::function<void()> task);

 private:
  void work(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::deque<std::packaged_task<void()>> waiting_;
  std::vector<std::jthread> threads_;  // last, so that they end first
};

}  // namespace pumice::cli
