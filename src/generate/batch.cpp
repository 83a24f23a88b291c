#include "generate/batch.h"

#include <pumice/backend.h>

#include <cmath>
#include <utility>

#include "core/check.h"
#include "generate/policy.h"
#include "ops/decoding.h"

namespace pumice::generate::detail {
namespace {

DeviceTensor mailbox_for(const DeviceTensor& log) {
  return {log.device(), log.type(), log.device().backend().allocate_mailbox(log.type().bytes())};
}

[[noreturn]] void throw_not_finite(int step, bool has_f16) {
  if (!has_f16)
    fail(ErrorKind::unsupported, "the logits of step {} are not finite: a weight or an input holds NaN or infinity",
         step);
  throw OverflowError(fmt::format(
      "the logits of step {} are not finite in f16: a value passed 65,504. Use Precision::f32 (--precision f32)",
      step));
}

}  // namespace

Batch::Batch(const Executable& step)
    : limits_(limits_of(step.graph())),
      session_(step),
      is_gpu_(step.device().info().is_gpu),
      rules_(session_.tensor(names::rules), slots()),
      forced_(session_.tensor(names::forced), slots()),
      bad_words_(session_.tensor(names::bad_words), slots()),
      position_(session_.tensor(names::position), slots()),
      last_(session_.tensor(names::last), slots()),
      key_lengths_(session_.tensor(names::key_lengths), slots()),
      suppressed_(session_.tensor(names::suppressed), slots()),
      mailbox_(mailbox_for(session_.tensor(names::log))),
      log_(mailbox_.type().elements()),
      slots_(slots()) {
  if (limits_.samples) keys_ = {session_.tensor(names::key), slots()};
}

int Batch::running() const {
  return static_cast<int>(std::ranges::count_if(slots_, [](const auto& slot) { return slot.has_value(); }));
}

void Batch::check_inputs(const std::vector<SlotInput>& inputs) {
  for (const auto& [name, source, index] : inputs) {
    const TensorType& type = session_.tensor(name).type();
    PUMICE_CHECK(!type.shape.empty() && type.shape[0] == slots(),
                 "input '{}' is {}, but a request's needs {} slots first", name, to_string(type), slots());
    TensorType given = source.type();
    const std::int64_t count = given.shape.empty() ? 0 : std::exchange(given.shape[0], slots());
    PUMICE_CHECK(given == type, "input '{}' is {}, which a part of {} does not fit", name, to_string(type),
                 to_string(source.type()));
    PUMICE_CHECK(index >= 0 && index < count, "input '{}': {} has no index {}", name, to_string(source.type()), index);
  }
  for (const std::string& name : slot_inputs_) {
    PUMICE_CHECK(std::ranges::count(inputs, name, &SlotInput::name) > 0,
                 "the request lacks input '{}', and would read an earlier request's", name);
  }
}

std::int64_t Batch::add(const Request& request) {
  const auto slot = static_cast<int>(std::ranges::find_if(slots_, std::logical_not()) - slots_.begin());
  PUMICE_CHECK(slot < slots(), "Generator: all {} slots are taken", slots());
  const RequestPolicy policy(request, limits_);
  check_inputs(request.inputs);
  Running running = {next_id_, submitted_steps_, request.search.beams,
                     Replay(request.search, static_cast<int>(request.prefix.size()), policy.max_steps),
                     request.on_token};

  for (const auto& [name, source, index] : request.inputs) {
    const DeviceTensor& input = session_.tensor(name);
    const std::size_t bytes = input.type().bytes() / slots();
    input.copy_bytes(slot * bytes, source, index * bytes, bytes);
    slot_inputs_.insert(name);
  }
  rules_.assign(slot, policy.rules);
  forced_.assign(slot, policy.forced);
  suppressed_.assign(slot, policy.suppressed);
  bad_words_.assign(slot, policy.bad_words);
  keys_.assign(slot, policy.key);
  // An idle slot is at position 0, and no step reads a cache past its position.
  last_.fill(slot, request.search.start_token);
  key_lengths_.fill(slot, request.key_length);
  slots_[slot] = std::move(running);
  return next_id_++;
}

void Batch::stop(int slot) {
  slots_[slot].reset();
  position_.fill(slot, 0);
  key_lengths_.fill(slot, 0);
}

void Batch::cancel(std::optional<std::int64_t> id) {
  for (int slot = 0; slot < slots(); ++slot) {
    if (slots_[slot] && (!id || slots_[slot]->id == *id)) stop(slot);
  }
  if (running() == 0) logged_steps_.reset();
}

// Each submission to a GPU has its cost, but a slot whose answer has ended is wasted until the host sees that.
// Captions end within about 16 tokens; an answer that has run longer is likely to go on.
int Batch::steps_between_reads() const {
  int steps = is_gpu_ ? log_steps : 1;
  for (const std::optional<Running>& request : slots_) {
    if (request) steps = std::min(steps, request->on_token ? 1 : request->replay.steps() < 16 ? 8 : log_steps);
  }
  return steps;
}

void Batch::submit() {
  if (logged_steps_ || running() == 0) return;
  std::int64_t unread = 0, useful = 0;
  for (const std::optional<Running>& request : slots_) {
    if (!request) continue;
    const std::int64_t taken = submitted_steps_ - request->first_step;
    unread = std::max(unread, taken - request->replay.steps());
    useful = std::max(useful, request->replay.max_steps() - taken);
  }
  const auto run = [&](std::int64_t steps) {
    session_.submit(static_cast<int>(steps));
    submitted_steps_ += steps;
  };
  rules_.flush();
  suppressed_.flush();
  for (SlotTable<std::int32_t>* table : {&forced_, &bad_words_, &keys_, &position_, &last_, &key_lengths_})
    table->flush();

  const std::int64_t steps = std::min(steps_between_reads() - unread, useful);
  run(steps);
  mailbox_.copy_bytes(0, session_.tensor(names::log), 0, mailbox_.type().bytes());
  logged_steps_ = submitted_steps_;
  // A round trip takes about as long as a step, so one more keeps a GPU at work while the host reads.
  if (is_gpu_ && steps < useful) run(1);
}

void Batch::follow_log(int slot, std::int64_t logged_steps) {
  Running& request = *slots_[slot];
  Replay& replay = request.replay;
  const std::size_t step_floats = log_.size() / slots() / log_steps;
  while (!replay.done() && request.first_step + replay.steps() < logged_steps) {
    const auto candidates =
        std::span(log_).subspan((slot * log_steps + replay.steps() % log_steps) * step_floats, step_floats);
    if (candidates[ops::log_score] == INFINITY) throw_not_finite(replay.steps() + 1, limits_.has_f16);
    replay.advance(candidates);
  }
}

void Batch::send_tokens(Running& request) {
  const std::vector<int> tokens = request.replay.settled().tokens;
  is_in_callback_ = true;
  for (std::size_t& next = request.tokens_sent; next < tokens.size(); ++next) {
    request.on_token(tokens[next], request.replay.done() && next + 1 == tokens.size());
  }
  is_in_callback_ = false;
}

std::vector<Outcome<Sequence>> Batch::collect() {
  if (!logged_steps_) return {};
  const std::int64_t logged_steps = *std::exchange(logged_steps_, std::nullopt);
  mailbox_.read_bytes(0, log_.data(), mailbox_.type().bytes());

  std::vector<Outcome<Sequence>> outcomes;
  for (int slot = 0; slot < slots(); ++slot) {
    std::optional<Running>& request = slots_[slot];
    if (!request) continue;
    try {
      follow_log(slot, logged_steps);
      if (request->on_token) send_tokens(*request);
    } catch (...) {
      is_in_callback_ = false;
      outcomes.emplace_back(request->id, std::current_exception());
      stop(slot);
      continue;
    }
    if (!request->replay.done()) continue;
    outcomes.emplace_back(request->id, request->replay.settled());
    // With one beam the device has seen the end too.
    if (request->beams > 1) stop(slot);
    request.reset();
  }
  return outcomes;
}

}  // namespace pumice::generate::detail
