#include "core/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <exception>
#include <fstream>

#ifdef __linux__
#include <sched.h>
#endif

namespace pumice {
namespace {

/// Longer than the gap between two kernels, and a few times the cost of waking a thread.
constexpr std::chrono::microseconds spin_time{200};

void relax_core() {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

int affinity_cores() {
#ifdef __linux__
  std::vector<cpu_set_t> mask(8);  // 8,192 cores, the most that Linux can be built for.
  const std::size_t bytes = mask.size() * sizeof(cpu_set_t);
  if (sched_getaffinity(0, bytes, mask.data()) == 0) return CPU_COUNT_S(bytes, mask.data());
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

/// The quota that one cgroup folder sets, or 0. Version 2 writes "max" for none, and version 1 writes -1.
int quota_in_folder(const std::string& folder) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return 0;
  return static_cast<int>(std::min<std::int64_t>((quota - 1) / period + 1, 1 << 20));
}

int tighter_quota(int a, int b) { return a == 0 || b == 0 ? std::max(a, b) : std::min(a, b); }

}  // namespace

int cgroup_core_quota(const std::string& root) {
  int cores = 0;
  std::ifstream groups(root + "/proc/self/cgroup");
  std::string id, controllers, path;
  while (std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path)) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const std::string mount = root + (controllers.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    // Every ancestor's limit applies, and a container may see its own group as the mount's top.
    cores = tighter_quota(cores, quota_in_folder(mount));
    for (; path.starts_with('/'); path.erase(path.rfind('/'))) {
      cores = tighter_quota(cores, quota_in_folder(mount + path));
    }
  }
  return cores;
}

int available_cores() { return std::max(1, tighter_quota(affinity_cores(), cgroup_core_quota())); }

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
