#include "models/florence2/scheduler.h"

#include <algorithm>

#include "core/check.h"
#include "generate/policy.h"

namespace pumice::florence2 {
namespace {

/// Requests that share their images may never fill a micro-batch of them.
constexpr int most_waiting_micro_batches = 16;

int steps_of(const generate::Request& request) {
  return static_cast<int>(request.prefix.size()) + request.max_new_tokens.value();
}

}  // namespace

Query checked(const Engine& engine, Query query) {
  generate::Request& request = query.request;
  engine.check_prompt(query.prompt);
  generate::check_search(request.search, engine.vocabulary_size());
  generate::check_tokens("the forced start", request.prefix, engine.vocabulary_size());
  const std::int64_t room = engine.sizing().max_answer_tokens() - std::ssize(request.prefix);
  PUMICE_CHECK(room >= 1, "the forced start has {} tokens, but an answer has at most {}", request.prefix.size(),
               engine.sizing().max_answer_tokens());
  request.max_new_tokens = std::min(request.max_new_tokens.value(), static_cast<int>(room));
  return query;
}

StepShape step_for(const Engine& engine, const Query& query, int requests) {
  const SearchConfig& search = query.request.search;
  return engine.sizing().step(requests, static_cast<int>(query.prompt.tokens.size()), search.beams,
                              steps_of(query.request), generate::samples(search));
}

std::vector<generate::Sequence> answer_all(Engine& engine, std::vector<Query> queries) {
  // Every slot has rows for the most beams in its batch.
  std::map<int, std::vector<std::size_t>> by_beams;
  for (std::size_t i = 0; i < queries.size(); ++i) {
    queries[i] = checked(engine, std::move(queries[i]));
    by_beams[queries[i].request.search.beams].push_back(i);
  }
  std::vector<generate::Sequence> answers(queries.size());
  for (const auto& [beams, members] : by_beams) {
    Scheduler scheduler(engine, static_cast<int>(members.size()));
    for (const std::size_t i : members) scheduler.add(std::move(queries[i]));
    while (!scheduler.empty()) {
      for (auto& outcome : scheduler.advance()) answers[members[outcome.id()]] = std::move(outcome.get());
    }
  }
  return answers;
}

Scheduler::Scheduler(Engine& engine, int slots)
    : engine_(engine),
      grows_(slots == 0),
      most_slots_(grows_ ? engine.sizing().default_batch() : slots),
      micro_batch_(engine.sizing().micro_batch(most_slots_)) {}

void Scheduler::raise_demand(const Query& query) {
  const Sizing& sizing = engine_.sizing();
  if (empty()) demand_ = {};
  const int queued = static_cast<int>(waiting_.size()) + 1;
  const int all = queued + static_cast<int>(encoded_.size() + running_.size());
  int prompt_tokens = static_cast<int>(query.prompt.tokens.size());
  // The slots must empty before the step can change, so a prompt that outgrows them asks for room to spare.
  if (!running_.empty() && sizing.encoder(1, prompt_tokens).length > shape_.encoder.length) {
    prompt_tokens = sizing.roomy_prompt(prompt_tokens);
  }
  demand_ = {
      .slots = std::max(demand_.slots, grows_ && queued < micro_batch_ ? std::min(all, most_slots_) : most_slots_),
      .prompt_tokens = std::max(demand_.prompt_tokens, prompt_tokens),
      .beams = std::max(demand_.beams, query.request.search.beams),
      .steps = std::max(demand_.steps, steps_of(query.request)),
      .samples = demand_.samples || generate::samples(query.request.search)};
}

std::int64_t Scheduler::add(Query query) {
  raise_demand(query);
  can_cancel_ = can_cancel_ || query.cancelled;
  if (query.prompt.awaits_vision()) unencoded_.insert(query.prompt.image);
  waiting_.push_back({next_id_, std::move(query)});
  return next_id_++;
}

/// How many of the next micro-batch could go to the text encoder.
int Scheduler::ready_count() const {
  int count = 0;
  while (count < std::min<std::int64_t>(micro_batch_, std::ssize(waiting_)) &&
         !waiting_[count].query.prompt.awaits_vision()) {
    ++count;
  }
  return count;
}

bool Scheduler::has_room() const {
  return ready_count() < micro_batch_ && std::ssize(waiting_) / most_waiting_micro_batches < micro_batch_;
}

/// False while the running requests keep the step from taking the shape that the waiting ones need.
bool Scheduler::fit_step() {
  const StepShape wanted =
      engine_.sizing().step(demand_.slots, demand_.prompt_tokens, demand_.beams, demand_.steps, demand_.samples);
  if (generator_ && wanted == shape_) return true;
  if (!running_.empty()) return false;
  generator_.reset();
  engine_.preload_text(ready_count(), wanted);
  generator_ = engine_.generator(wanted);
  shape_ = wanted;
  return true;
}

void Scheduler::encode_next() {
  std::vector<Prompt> prompts;
  for (int index = 0, count = ready_count(); index < count; ++index) {
    prompts.push_back(waiting_.front().query.prompt);
    Entry& entry = encoded_.emplace_back(std::move(waiting_.front()));
    entry.index = index;
    entry.query.prompt.image.reset();
    waiting_.pop_front();
  }
  encoder_.reset();
  encoder_ = engine_.encode_prompts(prompts, engine_.sizing().encoder_for(static_cast<int>(prompts.size()), shape_));
}

void Scheduler::admit() {
  for (; !encoded_.empty() && generator_->free_slots() > 0; encoded_.pop_front()) {
    Entry& entry = encoded_.front();
    const std::int64_t id =
        generator_->add(engine_.with_keys(std::move(entry.query.request), entry.query.prompt, *encoder_, entry.index));
    running_.emplace(id, std::move(entry));
  }
}

void Scheduler::fill_slots(bool in_any_number) {
  for (admit(); encoded_.empty() && !waiting_.empty(); admit()) {
    if (ready_count() < micro_batch_) {
      if (!in_any_number || (generator_ && generator_->free_slots() == 0)) return;
      run_vision();
    }
    if (!fit_step()) return;
    encode_next();
  }
}

void Scheduler::run_vision() {
  std::vector<ImagePtr> images;
  for (const Entry& entry : waiting_) {
    if (unencoded_.empty()) break;
    if (unencoded_.erase(entry.query.prompt.image) > 0) images.push_back(entry.query.prompt.image);
  }
  unencoded_.clear();
  engine_.run_vision(std::move(images));
}

void Scheduler::encode_ahead() {
  try {
    if (std::ssize(unencoded_) >= micro_batch_) run_vision();
    fill_slots(false);
  } catch (...) {
    drop_all();
    throw;
  }
}

std::vector<Outcome<generate::Sequence>> Scheduler::remove_cancelled() {
  std::vector<Outcome<generate::Sequence>> outcomes;
  const auto is_cancelled = [&](const Entry& entry) {
    if (!entry.query.cancelled || !entry.query.cancelled()) return false;
    outcomes.emplace_back(entry.id, std::make_exception_ptr(Error(ErrorKind::cancelled, "the request was cancelled")));
    return true;
  };
  std::erase_if(waiting_, is_cancelled);
  std::erase_if(encoded_, is_cancelled);
  std::erase_if(running_, [&](const auto& request) {
    if (!is_cancelled(request.second)) return false;
    generator_->cancel(request.first);
    return true;
  });
  return outcomes;
}

std::vector<Outcome<generate::Sequence>> Scheduler::run_steps() {
  fill_slots(true);
  if (running_.empty()) return {};
  std::vector<Outcome<generate::Sequence>> outcomes;
  for (Outcome<generate::Sequence>& outcome : generator_->advance()) {
    const std::int64_t id = running_.extract(outcome.id()).mapped().id;
    outcomes.push_back(
        converted<generate::Sequence>(id, outcome, [](generate::Sequence& answer) { return std::move(answer); }));
  }
  // The caller may yet fill a micro-batch, and does so while these steps run.
  fill_slots(false);
  generator_->submit();
  return outcomes;
}

std::vector<Outcome<generate::Sequence>> Scheduler::advance() {
  try {
    if (can_cancel_) {
      if (auto cancelled = remove_cancelled(); !cancelled.empty()) return cancelled;
    }
    return run_steps();
  } catch (...) {
    drop_all();
    throw;
  }
}

void Scheduler::drop_all() {
  unencoded_.clear();
  waiting_.clear();
  encoded_.clear();
  running_.clear();
  generator_.reset();
}

}  // namespace pumice::florence2
