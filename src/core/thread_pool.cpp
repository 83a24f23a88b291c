#include "core/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <exception>

#ifdef _MSC_VER
#include <intrin.h>
#endif

namespace pumice {
namespace {

/// Longer than the gap between two kernels, and a few times the cost of waking a thread.
constexpr std::chrono::microseconds spin_time{200};

void relax_core() {
#if defined(_MSC_VER) && defined(_M_ARM64)
  __yield();
#elif defined(_MSC_VER)
  _mm_pause();
#elif defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

}  // namespace

template <class Ready>
void ThreadPool::Gate::wait(Ready ready, bool yield) {
  if (ready()) return;
  const auto deadline = std::chrono::steady_clock::now() + spin_time;
  do {
    for (int spin = 0; spin < 128; ++spin) {
      if (ready()) return;
      relax_core();
    }
    if (yield) std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  std::unique_lock lock(mutex_);
  ++sleepers_;
  condition_.wait(lock, ready);
  --sleepers_;
}

void ThreadPool::Gate::wake() {
  if (sleepers_ == 0) return;
  // Passing through the mutex keeps the signal from falling between a sleeper's last check and its wait.
  mutex_.lock();
  mutex_.unlock();
  condition_.notify_all();
}

ThreadPool::ThreadPool(int threads) {
  workers_.reserve(std::max(threads, 1) - 1);
  try {
    for (int thread = 1; thread < threads; ++thread) workers_.emplace_back([this, thread] { work(thread); });
  } catch (const std::exception&) {
    // Out of threads or of memory. Fewer threads give the same answers.
  }
}

ThreadPool::~ThreadPool() {
  stopping_ = true;
  job_posted_.wake();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::run_job(const Job& job) {
  for (std::int64_t task = 0; task < job.count; ++task) {
    const std::int64_t left = job.count - task;
    if (left > 1 && !workers_.empty() && !busy_.exchange(true, std::memory_order_acquire)) {
      job_ = job;
      unfinished_.store(left, std::memory_order_relaxed);
      unclaimed_ = left;
      job_posted_.wake();
      take_tasks(0);
      // The caller never yields: another process would keep its core for a whole time slice.
      job_done_.wait([this] { return unfinished_ == 0; }, false);
      busy_.store(false, std::memory_order_release);
      return;
    }
    job.call(job.body, task, 0);
  }
}

void ThreadPool::take_tasks(int thread) {
  std::int64_t done = 0;
  for (std::int64_t left = unclaimed_--; left > 0; left = unclaimed_--) {
    job_.call(job_.body, job_.count - left, thread);
    ++done;
  }
  if (done > 0 && (unfinished_ -= done) == 0) job_done_.wake();
}

void ThreadPool::work(int thread) {
  while (true) {
    job_posted_.wait([this] { return unclaimed_ > 0 || stopping_; }, true);
    if (stopping_) return;
    take_tasks(thread);
  }
}

}  // namespace pumice
