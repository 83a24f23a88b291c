#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

namespace pumice::florence2::jobs {

/// Threads that start tasks in the order given. Destruction drops those not yet started, and waits for the rest.
class Workers {
 public:
  explicit Workers(std::size_t threads);
  ~Workers() { stop(); }

  std::future<void> start(std::function<void()> task);

 private:
  void work();
  void stop();

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::packaged_task<void()>> waiting_;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

/// Calls `visit` with each index below `count`, on up to `threads` threads. Throws what one of the calls threw.
void for_each_index(std::size_t count, std::size_t threads, const std::function<void(std::size_t)>& visit);

/// For work that waits on a disk or a file server, where the number of cores does not matter.
inline constexpr std::size_t disk_threads = 16;

}  // namespace pumice::florence2::jobs
