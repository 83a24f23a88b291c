#include "bench.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <stdexcept>

#include "common/terminal.h"

namespace pumice::bench {
namespace {

/// Lays `profile` after those before it, and rewrites the file.
void extend_trace(const std::string& path, const Profile& profile) {
  static Profile trace;
  const double start = trace.kernels.empty() ? 0 : trace.kernels.back().start_us + trace.kernels.back().duration_us;
  for (KernelTime kernel : profile.kernels) {
    kernel.start_us += start;
    trace.kernels.push_back(std::move(kernel));
  }
  std::ofstream file(path);
  if (!(file << trace.chrome_trace() << std::flush)) throw std::runtime_error("cannot write " + path);
}

}  // namespace

double median_ms(const std::function<void()>& run, int repeats, int warm_ups) {
  if (warm_ups > 0) run();
  // An idle GPU runs at a fraction of its clock, and needs steady work for a while to leave it.
  const auto warm = std::chrono::steady_clock::now() + std::chrono::milliseconds(500);
  for (int i = 1; i < warm_ups || (warm_ups > 0 && std::chrono::steady_clock::now() < warm); ++i) run();
  std::vector<double> times;
  for (int i = 0; i < repeats; ++i) {
    const auto start = std::chrono::steady_clock::now();
    run();
    times.push_back(std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
  }
  std::sort(times.begin(), times.end());
  return (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
}

void profile_once(const Settings& settings, const std::string& title, const std::function<void()>& run) {
  if (!settings.profile) return;
  settings.device.start_profile();
  run();
  const Profile profile = settings.device.stop_profile();
  cli::note(title + "\n" + profile.table());
  if (!settings.trace_path.empty()) extend_trace(settings.trace_path, profile);
}

void report(const std::string& workload, double ms, const Figures& extra) {
  Figures figures = {{"ms", ms}};
  figures.insert(figures.end(), extra.begin(), extra.end());
  report_figures(workload, figures);
}

void report_figures(const std::string& workload, const Figures& figures) {
  std::string line = fmt::format(R"({{"workload": {}, "peer": "pumice")", cli::json_string(workload));
  for (const auto& [name, value] : figures) {
    line +=
        fmt::format(", {}: {}", cli::json_string(name), std::isfinite(value) ? fmt::format("{:.6g}", value) : "null");
  }
  fmt::print("{}}}\n", line);
  std::fflush(stdout);
}

}  // namespace pumice::bench
