#pragma once

#include <chrono>
#include <string>

#include <pumice/hub.h>

#include "hub/http.h"

namespace pumice::hub {

/// The hub's rate limits are counted over five minutes.
inline constexpr std::chrono::seconds longest_wait{300};

/// Whether a request that got this status is worth making again.
constexpr bool is_passing_fault(long status) { return status == 408 || status == 429 || status >= 500; }

/// Calls `on_progress`, and throws `cancelled` if that says so.
void report_progress(const Progress& progress, const Options& options);

/// Sleeps, and reports `progress` meanwhile so that the wait can be cancelled.
void wait_reporting(std::chrono::milliseconds time, const Progress& progress, const Options& options);

/// Paces the attempts at one request.
class Retries {
 public:
  /// It gives up at once on a server that asks for a longer wait than `patience`.
  Retries(const Options& options, std::chrono::seconds patience) : options_(options), patience_(patience) {}

  /// Waits after a failed attempt, for as long as its `response` asks, if it had one. False when it is time to give up.
  bool wait_after(const Response& response, const Progress& progress);
  /// An attempt that got further does not count.
  void reset() { failures_ = 0; }

 private:
  const Options& options_;
  std::chrono::seconds patience_;
  int failures_ = 0;
};

/// Throws the `network` error for an answer that is not a success: a `Refusal`, unless the fault is passing.
[[noreturn]] void reject_response(const Response& response, const std::string& subject);

}  // namespace pumice::hub
