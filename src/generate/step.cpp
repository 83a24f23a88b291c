#include "generate/step.h"

#include <algorithm>

#include "core/check.h"
#include "generate/policy.h"
#include "ops/decoding.h"

namespace pumice::generate {
namespace {

ops::SearchState declare_state(Graph& graph, const StepOptions& options) {
  const std::int64_t slots = options.slots, beams = options.search.beams, rows = slots * beams;
  return {.tokens = graph.state(names::tokens, DType::i32, {rows, options.capacity}),
          .ancestors = graph.state("search.ancestors", DType::i32, {rows, options.capacity}),
          .scores = graph.state("search.scores", DType::f32, {rows}),
          .position = graph.state(names::position, DType::i32, {rows}),
          .last = graph.state(names::last, DType::i32, {rows}),
          .key_lengths = graph.state(names::key_lengths, DType::i32, {slots}),
          .log = graph.state(names::log, DType::f32,
                             {slots, log_steps, ops::candidate_count(beams), ops::log_field_count})};
}

ops::SearchPolicy declare_policy(Graph& graph, const StepOptions& options, std::int64_t vocabulary) {
  const std::int64_t slots = options.slots;
  const auto [words, length] = bad_word_room(options.search);
  return {.rules = graph.input(names::rules, DType::f32, {slots, ops::search_rule_count}),
          .forced = graph.input(names::forced, DType::i32, {slots, options.capacity}),
          .suppressed = graph.input(names::suppressed, DType::u8, {slots, vocabulary}),
          .bad_words = graph.input(names::bad_words, DType::i32, {slots, std::max(words, 1), std::max(length, 2)}),
          .key = options.search.sampling ? graph.input(names::key, DType::i32, {slots, 2}) : Value()};
}

bool computes_in_f16(const Node& node) { return !node.inputs().empty() && node.output().dtype() == DType::f16; }

}  // namespace

void build_step(Graph graph, const StepOptions& options, const std::function<Value(const Step&)>& decoder) {
  PUMICE_CHECK(options.slots >= 1 && options.capacity >= 1,
               "build_step: the slots and the capacity must be at least 1, not {} and {}", options.slots,
               options.capacity);
  PUMICE_CHECK(options.search.beams >= 1 && options.search.beams <= max_beams,
               "build_step: beams must be from 1 to {}, not {}", max_beams, options.search.beams);
  const ops::SearchState state = declare_state(graph, options);
  const Value logits = decoder({state.last, {state.position, state.ancestors}, state.key_lengths});
  PUMICE_CHECK(logits && is_float(logits.dtype()) && logits.rank() == 2 && logits.dim(0) == state.last.dim(0),
               "build_step: the decoder must return float logits [{}, vocabulary], not {}", state.last.dim(0),
               logits ? to_string(logits.type()) : "nothing");

  const ops::SearchState next =
      ops::select_tokens(cast(logits, DType::f32), state, declare_policy(graph, options, logits.dim(1)));
  using State = ops::SearchState;
  for (const auto member : {&State::tokens, &State::ancestors, &State::scores, &State::position, &State::last,
                            &State::key_lengths, &State::log}) {
    graph.update(state.*member, next.*member);
  }
}

StepLimits limits_of(const Graph& step) {
  std::vector<NamedValue> tensors = step.inputs();
  for (NamedValue& state : step.states()) tensors.push_back(std::move(state));
  const auto find = [&](const char* name) { return std::ranges::find(tensors, name, &NamedValue::name); };
  const auto size = [&](const char* name, int axis) {
    PUMICE_CHECK(find(name) != tensors.end(), "Generator: graph '{}' was not made by build_step", step.name());
    return static_cast<int>(find(name)->value.dim(axis));
  };
  return {.slots = size(names::log, 0),
          .beams = size(names::tokens, 0) / size(names::log, 0),
          .capacity = size(names::tokens, 1),
          .vocabulary = size(names::suppressed, 1),
          .bad_words = size(names::bad_words, 1),
          .bad_word_length = size(names::bad_words, 2),
          .samples = find(names::key) != tensors.end(),
          .has_f16 = std::ranges::any_of(step.nodes(), computes_in_f16)};
}

}  // namespace pumice::generate
