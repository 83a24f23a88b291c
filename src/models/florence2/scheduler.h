#pragma once

// Continuous batching: from prompts to token ids, with requests that enter a running search as others leave it.
//
// A request waits for a micro-batch to fill, goes through the vision tower and the text encoder with it, and stays in
// the encoder's output until a slot is free. Both encoders thus run a micro-batch ahead of the slots, and a GPU has
// their work queued while the host reads a log.

#include <deque>
#include <map>
#include <set>

#include "models/florence2/engine.h"

namespace pumice::florence2 {

struct Query {
  Prompt prompt;
  generate::Request request;  ///< With `max_new_tokens`, and without inputs.
  std::function<bool()> cancelled = {};
};

/// Throws if `query` is wrong, and holds its length to the position table.
PUMICE_API Query checked(const Engine& engine, Query query);
/// For `requests` like this one at once.
PUMICE_API StepShape step_for(const Engine& engine, const Query& query, int requests);
/// In the order given. Throws the first error that any of them meets.
PUMICE_API std::vector<generate::Sequence> answer_all(Engine& engine, std::vector<Query> queries);

/// Under another id, with its answer converted or its error kept.
template <class Answer, class Convert>
Outcome<Answer> converted(std::int64_t id, Outcome<generate::Sequence>& outcome, const Convert& convert) {
  try {
    return {id, convert(outcome.get())};
  } catch (...) {
    return {id, std::current_exception()};
  }
}

class PUMICE_API Scheduler {
 public:
  /// With 0 slots their number follows the demand, up to the device's default.
  Scheduler(Engine& engine, int slots);

  /// Takes a checked query, and starts nothing.
  std::int64_t add(Query query);
  /// Whether another query would keep the device busier.
  bool has_room() const;
  bool empty() const { return waiting_.empty() && encoded_.empty() && running_.empty(); }

  // If either of these throws, every query is dropped.

  /// Starts the encoders on each micro-batch that is full.
  void encode_ahead();
  std::vector<Outcome<generate::Sequence>> advance();

 private:
  struct Entry {
    std::int64_t id;
    Query query;
    int index = 0;  ///< In the encoder's output.
  };
  /// The most that any query has asked for since the scheduler was last empty.
  struct Demand {
    int slots = 0, prompt_tokens = 0, beams = 0, steps = 0;
    bool samples = false;
  };

  void raise_demand(const Query& query);
  int ready_count() const;
  bool fit_step();
  void run_vision();
  void encode_next();
  void admit();
  void fill_slots(bool in_any_number);
  std::vector<Outcome<generate::Sequence>> remove_cancelled();
  std::vector<Outcome<generate::Sequence>> run_steps();
  void drop_all();

  Engine& engine_;
  bool grows_;
  int most_slots_, micro_batch_;
  Demand demand_;
  std::int64_t next_id_ = 0;
  bool can_cancel_ = false;

  std::set<ImagePtr> unencoded_;  ///< The images that await the vision tower.
  std::deque<Entry> waiting_, encoded_;
  std::map<std::int64_t, Entry> running_;  ///< By the generator's id.

  StepShape shape_;
  std::shared_ptr<Session> encoder_;
  std::shared_ptr<generate::Generator> generator_;
};

}  // namespace pumice::florence2
