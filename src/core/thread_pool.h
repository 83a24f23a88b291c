#pragma once

#include <pumice/export.h>

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

namespace pumice {

/// Workers that share the tasks of one job with its caller. They spin briefly between jobs, and then sleep.
/// A job waits only for tasks that were started, so a worker that gets no core holds nothing up.
class PUMICE_API ThreadPool {
 public:
  /// `threads` counts the caller. The pool is smaller if the system refuses that many.
  explicit ThreadPool(int threads);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int threads() const { return static_cast<int>(workers_.size()) + 1; }

  /// Calls `body(task, thread)` for each task below `count`, and allocates nothing. `body` must not throw.
  /// `thread` is below `threads()`, and no two calls of one job run with the same value at once.
  /// Any thread may call this: while another has the workers, it runs its own tasks.
  template <class Body>
  void run(std::int64_t count, const Body& body) {
    run_job({[](const void* f, std::int64_t task, int thread) { (*static_cast<const Body*>(f))(task, thread); }, &body,
             count});
  }

 private:
  struct Job {
    void (*call)(const void* body, std::int64_t task, int thread) = nullptr;
    const void* body = nullptr;
    std::int64_t count = 0;
  };

  /// Where threads wait for a condition that is made of atomics.
  class Gate {
   public:
    template <class Ready>
    void wait(Ready ready, bool yield);
    void wake();

   private:
    std::atomic<int> sleepers_ = 0;
    std::mutex mutex_;
    std::condition_variable condition_;
  };

  void run_job(const Job& job);
  void take_tasks(int thread);
  void work(int thread);

  static constexpr std::size_t cache_line = 64;

  // Lowering `unclaimed_` from a positive value claims a task, and `job_` then holds still until that task is done.
  alignas(cache_line) std::atomic<std::int64_t> unclaimed_ = 0;
  Job job_;
  std::atomic<bool> stopping_ = false;
  alignas(cache_line) std::atomic<std::int64_t> unfinished_ = 0;
  alignas(cache_line) std::atomic<bool> busy_ = false;
  Gate job_posted_, job_done_;
  std::vector<std::thread> workers_;
};

}  // namespace pumice
