#include "florence2/workers.h"

#include <utility>

namespace pumice::cli {

Workers::Workers(std::size_t threads) {
  for (std::size_t i = 0; i < threads; ++i) threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
}

Workers::~Workers() {
  const std::lock_guard lock(mutex_);
  waiting_.clear();
}

std::future<void> Workers::start(std::function<void()> task) {
  const std::lock_guard lock(mutex_);
  wake_.notify_one();
  return waiting_.emplace_back(std::move(task)).get_future();
}

void Workers::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (wake_.wait(lock, stop, [this] { return !waiting_.empty(); })) {
    std::packaged_task<void()> task = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    task();
    lock.lock();
  }
}

}  // namespace pumice::cli
