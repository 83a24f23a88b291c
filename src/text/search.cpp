#include "text/search.h"

#include <pumice/backend.h>

#include <algorithm>

#include "core/check.h"

namespace pumice::text {
namespace {

// As in transformers, beams after the first start so low that they lose to any real candidate.
constexpr float dead_beam_score = -1e9F;
constexpr int most_steps_read = 16;

std::vector<std::int32_t> rules_of(const SearchSettings& settings) {
  const SearchConfig& config = settings.config;
  std::vector<std::int32_t> rules(ops::search_rule_count);
  rules[ops::rule_ngram] = config.no_repeat;
  // Large checkpoints prefer <s> for ever, and without the n-gram ban nothing else ends that run.
  rules[ops::rule_run_limited] = config.no_repeat == 0 ? config.begin_token : -1;
  rules[ops::rule_end] = config.end_token;
  rules[ops::rule_min_length] = config.min_length;
  rules[ops::rule_forced_first] = config.forced_first_token;
  rules[ops::rule_forced_last] = config.forced_last_token;
  rules[ops::rule_max_new] = settings.max_tokens;
  return rules;
}

void fill_integers(const DeviceTensor& tensor, std::int32_t value) {
  const std::vector<std::int32_t> values(tensor.type().elements(), value);
  tensor.write_bytes(0, values.data(), tensor.type().bytes());
}

DeviceTensor mailbox_for(const DeviceTensor& log) {
  TensorType type = log.type();
  type.shape[0] = most_steps_read;
  return {log.device(), type, log.device().backend().allocate_mailbox(type.bytes())};
}

/// Tells `hooks` of the tokens that have settled since the first `sent`.
void stream_settled(const SearchReplay& replay, int search, std::size_t& sent, const SearchHooks& hooks) {
  const std::vector<int> tokens = replay.settled().tokens;
  for (; sent < tokens.size(); ++sent) hooks.on_token(search, tokens[sent], replay.done() && sent + 1 == tokens.size());
}

}  // namespace

ops::SearchState declare_search(Graph& graph, int searches, int beams, int capacity) {
  const int rows = searches * beams;
  return {.tokens = graph.state("tokens", DType::i32, {rows, capacity}),
          .ancestors = graph.state("ancestors", DType::i32, {rows, capacity}),
          .scores = graph.state("scores", DType::f32, {rows}),
          .position = graph.state("position", DType::i32, {rows}),
          .last = graph.state("last", DType::i32, {rows}),
          .log = graph.state("log", DType::f32, {capacity, searches, 2 * beams, ops::log_field_count})};
}

void advance_search(Graph& graph, const ops::SearchState& state, const Value& logits) {
  const Value rules = graph.input("rules", DType::i32, {ops::search_rule_count});
  const ops::SearchState next = ops::search_step(logits, rules, state, static_cast<int>(state.log.dim(2) / 2));
  graph.update(state.tokens, next.tokens);
  graph.update(state.ancestors, next.ancestors);
  graph.update(state.scores, next.scores);
  graph.update(state.position, next.position);
  graph.update(state.last, next.last);
  graph.update(state.log, next.log);
}

Searcher::Searcher(const Executable& step)
    : session_(step), is_gpu_(step.device().info().is_gpu), mailbox_(mailbox_for(session_.tensor("log"))) {}

void Searcher::reset(const SearchSettings& settings) {
  const SearchConfig& config = settings.config;
  if (std::vector<std::int32_t> rules = rules_of(settings); rules != rules_) {
    session_.tensor("rules").write_bytes(0, rules.data(), rules.size() * sizeof(std::int32_t));
    rules_ = std::move(rules);
  }
  if (config.start_token != start_token_) {  // No step changes a row's first token.
    fill_integers(session_.tensor("tokens"), config.start_token);
    start_token_ = config.start_token;
  }
  fill_integers(session_.tensor("position"), 0);
  fill_integers(session_.tensor("last"), config.start_token);
  if (config.beams > 1) {
    const DeviceTensor& tensor = session_.tensor("scores");
    std::vector<float> scores(tensor.type().elements(), dead_beam_score);
    for (std::size_t row = 0; row < scores.size(); row += config.beams) scores[row] = 0;
    tensor.write_bytes(0, scores.data(), tensor.type().bytes());
  }
}

void Searcher::force(int token) {
  fill_integers(session_.tensor("last"), token);
  session_.submit();
}

// Each submission to a GPU has its cost, but the steps past an answer's end are wasted. Captions end within about
// 16 tokens; an answer that has run longer is likely to go on.
int Searcher::steps_to_read(int steps_done, bool streaming) const {
  if (!is_gpu_ || streaming) return 1;
  return steps_done < 16 ? 8 : most_steps_read;
}

void Searcher::read_steps(int first, int count, int max_steps) {
  // A round trip takes about as long as a step, so each read submits the first step of the next to keep a GPU at work.
  const int ahead = is_gpu_ ? 1 : 0;
  const std::size_t step_bytes = mailbox_.type().bytes() / most_steps_read;
  session_.submit(first == 0 ? count : count - ahead);
  mailbox_.copy_bytes(0, session_.tensor("log"), first * step_bytes, count * step_bytes);
  if (first + count < max_steps) session_.submit(ahead);
  log_.resize(count * step_bytes / sizeof(float));
  mailbox_.read_bytes(0, log_.data(), count * step_bytes);
}

std::vector<Sequence> Searcher::run(const SearchSettings& settings, int count, const SearchHooks& hooks) {
  const Shape& shape = session_.tensor("log").type().shape;
  PUMICE_ASSERT(settings.max_tokens < shape[0] && count <= shape[1] && 2 * settings.config.beams == shape[2]);
  const std::size_t search_floats = shape[2] * shape[3];
  const std::size_t step_floats = shape[1] * search_floats;

  reset(settings);
  std::vector<SearchReplay> replays(count, SearchReplay(settings));
  std::vector<std::size_t> sent(count, 1);
  for (int steps_done = 0, running = count; running > 0;) {
    if (hooks.checkpoint) hooks.checkpoint();
    const int steps = std::min(steps_to_read(steps_done, bool(hooks.on_token)), settings.max_tokens - steps_done);
    read_steps(steps_done, steps, settings.max_tokens);
    steps_done += steps;

    for (int search = 0; search < count; ++search) {
      SearchReplay& replay = replays[search];
      if (replay.done()) continue;
      for (int step = 0; step < steps && !replay.done(); ++step) {
        replay.advance(std::span(log_).subspan(step * step_floats + search * search_floats, search_floats));
      }
      if (hooks.on_token) stream_settled(replay, search, sent[search], hooks);
      if (replay.done()) --running;
    }
  }

  std::vector<Sequence> answers;
  answers.reserve(count);
  for (const SearchReplay& replay : replays) answers.push_back(replay.settled());
  return answers;
}

}  // namespace pumice::text
