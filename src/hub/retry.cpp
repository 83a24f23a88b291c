#include "hub/retry.h"

#include <algorithm>
#include <thread>

#include "core/check.h"
#include "hub/refusal.h"

namespace pumice::hub {
namespace {

constexpr int max_attempts = 3;
/// A server that says when to come back is likelier to recover.
constexpr int max_invited_attempts = 5;
/// The wait grows by this with each attempt.
constexpr std::chrono::milliseconds retry_delay{500};

}  // namespace

void report_progress(const Progress& progress, const Options& options) {
  if (options.on_progress && !options.on_progress(progress)) {
    fail(ErrorKind::cancelled, "the download of {} was cancelled", progress.file);
  }
}

void wait_reporting(std::chrono::milliseconds time, const Progress& progress, const Options& options) {
  constexpr std::chrono::milliseconds slice{100};
  for (; time.count() > 0; time -= slice) {
    report_progress(progress, options);
    std::this_thread::sleep_for(std::min(time, slice));
  }
}

bool Retries::wait_after(const Response& response, const Progress& progress) {
  const std::chrono::seconds asked = response.asked_wait();
  const bool is_invited = asked.count() > 0;
  if (++failures_ >= (is_invited ? max_invited_attempts : max_attempts) || asked > patience_) return false;
  if (is_invited && options_.on_notice) {
    options_.on_notice(fmt::format("the hub is busy (HTTP {}); waiting {} s, as it asks, before trying {} again",
                                   response.status, asked.count(), progress.file));
  }
  wait_reporting(is_invited ? asked : retry_delay * failures_, progress, options_);
  return true;
}

void reject_response(const Response& response, const std::string& subject) {
  const std::string message = response.header("x-error-message");
  const std::string detail = fmt::format("HTTP {}{}{:.200}", response.status, message.empty() ? "" : ": ", message);
  if (is_passing_fault(response.status)) {
    const auto seconds = response.asked_wait().count();
    fail(ErrorKind::network, "cannot reach the hub for {} ({}){}", subject, detail,
         seconds > 0 ? fmt::format(": it asks for a wait of {} s", seconds) : "");
  }
  const bool needs_rights = response.status == 401 || response.status == 403;
  throw Refusal(ErrorKind::network,
                fmt::format("the hub refused {} ({}){}", subject, detail,
                            needs_rights ? ": check the name, and set HF_TOKEN if it is private or gated" : ""));
}

}  // namespace pumice::hub
