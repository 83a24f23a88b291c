#include "models/florence2/jobs/workers.h"

#include <algorithm>
#include <utility>

namespace pumice::florence2::jobs {

Workers::Workers(std::size_t threads) {
  try {
    for (std::size_t i = 0; i < threads; ++i) threads_.emplace_back([this] { work(); });
  } catch (...) {
    stop();
    throw;
  }
}

void Workers::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

std::future<void> Workers::start(std::function<void()> task) {
  const std::lock_guard lock(mutex_);
  wake_.notify_one();
  return waiting_.emplace_back(std::move(task)).get_future();
}

void Workers::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    wake_.wait(lock, [this] { return stopping_ || !waiting_.empty(); });
    if (stopping_) return;
    std::packaged_task<void()> task = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    task();
    lock.lock();
  }
}

void for_each_index(std::size_t count, std::size_t threads, const std::function<void(std::size_t)>& visit) {
  threads = std::min(threads, count);
  Workers workers(threads);
  std::vector<std::future<void>> parts;
  parts.reserve(threads);
  for (std::size_t first = 0; first < threads; ++first) {
    parts.push_back(workers.start([&, first] {
      for (std::size_t i = first; i < count; i += threads) visit(i);
    }));
  }
  for (std::future<void>& part : parts) part.get();
}

}  // namespace pumice::florence2::jobs
