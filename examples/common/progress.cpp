#include "common/progress.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <utility>

#include <fmt/core.h>

#include "common/terminal.h"
#include "console.h"

namespace pumice::cli {
namespace {

constexpr const char* erase_line = "\r\x1b[K";

std::string clock_time(double seconds) {
  const long whole = std::lround(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace

ProgressBar::ProgressBar(std::string unit, double total, double done)
    : unit_(std::move(unit)),
      total_(total),
      done_at_start_(done),
      enabled_(console::terminal_columns() > 0 && total > 1) {}

void ProgressBar::show(double done, const std::string& status) {
  constexpr std::size_t cells = 20;
  const Clock::time_point now = Clock::now();
  if (!enabled_ || (visible_ && now - drawn_at_ < std::chrono::milliseconds(100))) return;
  const auto filled = static_cast<std::size_t>(std::min(done / total_, 1.0) * cells);
  std::string line = fmt::format("[{:<{}}] {:.0f}/{:.0f} {}", std::string(filled, '#'), cells, done, total_, unit_);
  if (done > done_at_start_ && now > start_) {
    const double rate = (done - done_at_start_) / std::chrono::duration<double>(now - start_).count();
    line += fmt::format(", {:.{}f}/s, {} left", rate, rate < 1 ? 2 : 1, clock_time((total_ - done) / rate));
  }
  if (!status.empty()) line += ", " + status;
  // A line that wraps could not be erased.
  write_error_stream(erase_line + line.substr(0, console::terminal_columns() - 1));
  drawn_at_ = now;
  visible_ = true;
}

void ProgressBar::clear() {
  if (std::exchange(visible_, false)) write_error_stream(erase_line);
}

}  // namespace pumice::cli
