#pragma once

// The bookkeeping behind `Generator`: which request has which slot, and how far the host has read the device's log.

#include <set>

#include "generate/replay.h"
#include "generate/slot_table.h"
#include "generate/step.h"

namespace pumice::generate::detail {

class Batch {
 public:
  explicit Batch(const Executable& step);

  Session& session() { return session_; }
  int slots() const { return limits_.slots; }
  int running() const;
  /// Whether a request's `on_token` is running.
  bool is_in_callback() const { return is_in_callback_; }

  std::int64_t add(const Request& request);
  /// Every request, without an id.
  void cancel(std::optional<std::int64_t> id);
  /// Queues steps, and a copy of their log, unless such a copy is still unread.
  void submit();
  /// Waits for that copy, if there is one.
  std::vector<Outcome<Sequence>> collect();

 private:
  struct Running {
    std::int64_t id;
    std::int64_t first_step;  ///< How many had been submitted when it entered.
    int beams;
    Replay replay;
    std::function<void(int, bool)> on_token;
    std::size_t tokens_sent = 1;
  };

  void check_inputs(const std::vector<SlotInput>& inputs);
  void stop(int slot);
  int steps_between_reads() const;
  void follow_log(int slot, std::int64_t logged_steps);
  void send_tokens(Running& request);

  StepLimits limits_;
  Session session_;
  bool is_gpu_;
  SlotTable<float> rules_;
  SlotTable<std::int32_t> forced_, bad_words_, keys_, position_, last_, key_lengths_;
  SlotTable<std::uint8_t> suppressed_;
  DeviceTensor mailbox_;
  std::vector<float> log_;

  std::vector<std::optional<Running>> slots_;
  std::set<std::string> slot_inputs_;  ///< Those that any request has given.
  std::int64_t next_id_ = 0;
  std::int64_t submitted_steps_ = 0;
  std::optional<std::int64_t> logged_steps_;  ///< Those before the copy in the mailbox, while it is unread.
  bool is_in_callback_ = false;
};

}  // namespace pumice::generate::detail
