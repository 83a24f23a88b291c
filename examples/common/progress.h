#pragma once

#include <chrono>
#include <string>

namespace pumice::cli {

/// A line on standard error with the rate and the time left. It shows only on a terminal.
class ProgressBar {
 public:
  /// `done` counts what an earlier run did, which is no part of the rate.
  ProgressBar(std::string unit, double total, double done = 0);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { clear(); }

  /// Redraws a few times a second at most, and always after `clear`. `status` ends the line.
  void show(double done, const std::string& status = {});
  /// Call it before printing anything else.
  void clear();

 private:
  using Clock = std::chrono::steady_clock;

  std::string unit_;
  double total_;
  double done_at_start_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point drawn_at_;
  bool enabled_;
  bool visible_ = false;
};

}  // namespace pumice::cli
