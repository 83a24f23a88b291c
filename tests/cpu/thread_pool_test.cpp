#include "core/thread_pool.h"

#include <gtest/gtest.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <latch>
#include <map>

#include "core/platform/system.h"

namespace pumice {
namespace {

/// Runs jobs of many sizes. The counters are not atomic, so that a race shows under ThreadSanitizer.
void expect_each_task_once(ThreadPool& pool) {
  for (int job = 0; job < 300; ++job) {
    std::vector<int> calls(job % 37), by_thread(pool.threads());
    pool.run(std::ssize(calls), [&](std::int64_t task, int thread) {
      ++calls[task];
      ++by_thread[thread];
    });
    ASSERT_EQ(std::ranges::count(calls, 1), std::ssize(calls));
  }
}

TEST(ThreadPool, RunsEachTaskOnce) {
  for (const int threads : {1, 2, 24}) {
    ThreadPool pool(threads);
    EXPECT_EQ(pool.threads(), threads);
    expect_each_task_once(pool);
  }
}

TEST(ThreadPool, ServesSeveralCallersAndNestedJobs) {
  ThreadPool pool(3);
  std::vector<std::thread> callers(4);
  for (std::thread& caller : callers) caller = std::thread([&] { expect_each_task_once(pool); });
  pool.run(3, [&](std::int64_t, int) { expect_each_task_once(pool); });
  for (std::thread& caller : callers) caller.join();
}

/// The threads of this process that are running or ready to.
int runnable_threads() {
  int count = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string status;
    std::getline(std::ifstream(task.path() / "stat"), status);
    count += status.find(") R ") != std::string::npos ? 1 : 0;
  }
  return count;
}

TEST(ThreadPool, SleepsWhenIdleAndWakesForWork) {
  ThreadPool pool(4);
  for (int round = 0; round < 2; ++round) {
    // No task ends until four run at once.
    std::latch all(4);
    pool.run(4, [&](std::int64_t, int) { all.arrive_and_wait(); });
    int tries = 0;
    for (; runnable_threads() > 1 && tries < 2000; ++tries) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    EXPECT_LT(tries, 2000);
  }
}

TEST(ThreadCount, FollowsAffinity) {
  std::thread([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(platform::available_cores(), 1);
  }).join();
}

int quota_with(const std::string& membership, std::map<std::string, std::string> files) {
  const std::filesystem::path root = testing::TempDir() + "pumice-cgroup-" + std::to_string(getpid());
  files["../../../proc/self/cgroup"] = membership;
  for (const auto& [name, contents] : files) {
    const std::filesystem::path path = (root / "sys/fs/cgroup" / name).lexically_normal();
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << contents << '\n';
  }
  const int cores = platform::cgroup_core_quota(root);
  std::filesystem::remove_all(root);
  return cores;
}

TEST(ThreadCount, FollowsCgroupQuotas) {
  EXPECT_EQ(quota_with("0::/", {{"cpu.max", "max 100000"}}), 0);
  EXPECT_EQ(quota_with("0::/", {{"cpu.max", "250000 100000"}}), 3);
  EXPECT_EQ(quota_with("0::/a/b", {{"a/cpu.max", "200000 100000"}, {"a/b/cpu.max", "800000 100000"}}), 2);
  EXPECT_EQ(quota_with("0::/outside", {{"cpu.max", "1000 100000"}}), 1);
  EXPECT_EQ(quota_with("0::/", {{"cpu.max", "5 0"}}), 0);
  EXPECT_EQ(quota_with("5:cpuset:/x\n4:cpu,cpuacct:/job\n0::/", {{"cpu/job/cpu.cfs_quota_us", "400000"},
                                                                 {"cpu/job/cpu.cfs_period_us", "100000"},
                                                                 {"cpu/x/cpu.cfs_quota_us", "100000"},
                                                                 {"cpu/x/cpu.cfs_period_us", "100000"}}),
            4);
  EXPECT_EQ(quota_with("4:cpu:/", {{"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "100000"}}), 0);
  EXPECT_EQ(quota_with("", {}), 0);
}

}  // namespace
}  // namespace pumice
