#pragma once

// What pumice-bench's suites share.

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include <pumice/device.h>

namespace pumice::bench {

/// The command line. A suite ignores what it has no use for.
struct Settings {
  Device device;
  Precision precision = Precision::automatic;
  std::string model = {};
  std::vector<int> batches = {};
  std::string reference = {};
  /// Timed calls of each workload; 0 leaves the number to the suite.
  int repeats = 0;
  bool profile = false;
  std::string trace_path = {};
  int images = 0;

  int repeats_or(int on_gpu, int on_cpu) const {
    if (repeats > 0) return repeats;
    return device.info().is_gpu ? on_gpu : on_cpu;
  }
};

/// The median wall time of `repeats` calls that follow at least `warm_ups` untimed ones, and half a second of them.
/// `run` must wait for the device.
double median_ms(const std::function<void()>& run, int repeats, int warm_ups = 2);

/// With --profile, runs once more and prints its kernels under `title`. The trace file gathers every such run.
void profile_once(const Settings& settings, const std::string& title, const std::function<void()>& run);

using Figures = std::vector<std::pair<std::string, double>>;

/// Prints {"workload", "peer": "pumice", "ms"} and `extra` as one line.
void report(const std::string& workload, double ms, const Figures& extra = {});
/// The same for a line that is not a timing.
void report_figures(const std::string& workload, const Figures& figures);

// The suites. One that finds a wrong answer throws.
void run_eegdm(const Settings& settings);
void run_florence2(const Settings& settings);
void run_gemm(const Settings& settings);
void run_growth(const Settings& settings);
void run_kernels(const Settings& settings);
void run_onnx(const Settings& settings);
void run_stream(const Settings& settings);
void run_tiles(const Settings& settings);
void run_training(const Settings& settings);
void run_usleep(const Settings& settings);
void run_whisper(const Settings& settings);

}  // namespace pumice::bench
