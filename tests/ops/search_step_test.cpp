#include <pumice/compile.h>

#include "ops/search_by_hand.h"
#include "support/devices.h"
#include "support/tensors.h"

namespace pumice::test {
namespace {

Graph search_graph(const SearchSetup& setup) {
  Graph graph("search");
  const Shape table{setup.rows(), setup.capacity}, column{setup.rows()};
  const ops::SearchState state{
      graph.state("tokens", DType::i32, table),
      graph.state("ancestors", DType::i32, table),
      graph.state("scores", DType::f32, column),
      graph.state("position", DType::i32, column),
      graph.state("last", DType::i32, column),
      graph.state("log", DType::f32, {setup.capacity, setup.searches, 2 * setup.beams, ops::log_field_count})};
  const Value logits = graph.input("logits", DType::f32, {setup.rows(), setup.vocabulary});
  const Value rules = graph.input("rules", DType::i32, {ops::search_rule_count});
  const ops::SearchState next = ops::search_step(logits, rules, state, static_cast<int>(setup.beams));
  using State = ops::SearchState;
  for (const auto member :
       {&State::tokens, &State::ancestors, &State::scores, &State::position, &State::last, &State::log}) {
    graph.update(state.*member, next.*member);
  }
  return graph;
}

template <class T>
void write_state(Session& session, const char* name, const std::vector<T>& values) {
  session.tensor(name).write(Tensor(session.tensor(name).type().shape, values));
}

template <class T>
std::vector<T> read_state(Session& session, const char* name) {
  return session.tensor(name).read().to_vector<T>();
}

void expect_same_score(float actual, float expected) {
  if (std::isinf(expected)) {
    EXPECT_EQ(actual, expected);
  } else {
    EXPECT_NEAR(actual, expected, 1e-5 * (1 + std::abs(expected)));
  }
}

void expect_same_log(const std::vector<float>& actual, const std::vector<float>& expected) {
  for (std::size_t i = 0; i < expected.size(); i += ops::log_field_count) {
    SCOPED_TRACE("log entry " + std::to_string(i / ops::log_field_count));
    expect_same_score(actual[i + ops::log_score], expected[i + ops::log_score]);
    if (std::isinf(expected[i + ops::log_score])) continue;
    expect_same_score(actual[i + ops::log_logprob], expected[i + ops::log_logprob]);
    EXPECT_EQ(actual[i + ops::log_parent], expected[i + ops::log_parent]);
    EXPECT_EQ(actual[i + ops::log_token], expected[i + ops::log_token]);
  }
}

/// A row that scores -inf may hold any tokens.
void expect_same_state(Session& session, const SearchByHand& expected, std::int64_t capacity) {
  const auto tokens = read_state<std::int32_t>(session, "tokens"),
             ancestors = read_state<std::int32_t>(session, "ancestors");
  const auto last = read_state<std::int32_t>(session, "last");
  const auto scores = read_state<float>(session, "scores");
  EXPECT_EQ(read_state<std::int32_t>(session, "position"), expected.position);
  for (std::int64_t row = 0; row < std::ssize(scores); ++row) {
    expect_same_score(scores[row], expected.scores[row]);
    if (std::isinf(expected.scores[row])) continue;
    const auto row_of = [&](const auto& table) {
      return std::vector(table.begin() + row * capacity, table.begin() + (row + 1) * capacity);
    };
    EXPECT_EQ(row_of(tokens), row_of(expected.tokens)) << "row " << row;
    EXPECT_EQ(row_of(ancestors), row_of(expected.ancestors)) << "row " << row;
    EXPECT_EQ(last[row], expected.last[row]) << "row " << row;
  }
  expect_same_log(read_state<float>(session, "log"), expected.log);
}

class SearchStepOp : public DeviceTest {
 protected:
  /// Changes a step's random logits for one row.
  using Shaper = std::function<void(std::span<float> logits, std::int64_t row)>;

  /// Steps until the tables are full, and once more.
  static void expect_search(const SearchSetup& setup, const Shaper& shape_logits) {
    for (const bool decomposed : {false, true}) {
      Session session(compile(search_graph(setup), device(), {.force_decomposition = decomposed}));
      SearchByHand expected(setup);
      write_state(session, "rules", std::vector(setup.rules.begin(), setup.rules.end()));
      write_state(session, "tokens", expected.tokens);
      write_state(session, "scores", expected.scores);
      for (std::uint32_t step = 0; step < setup.capacity && !HasFailure(); ++step) {
        SCOPED_TRACE((decomposed ? "decomposed, step " : "fused, step ") + std::to_string(step));
        Tensor logits = random_tensor({DType::f32, {setup.rows(), setup.vocabulary}}, step, -2, 2);
        for (std::int64_t row = 0; row < setup.rows(); ++row) {
          shape_logits(logits.mutable_values<float>().subspan(row * setup.vocabulary, setup.vocabulary), row);
        }
        session.run({{"logits", logits}});
        expected.step(logits.values<float>());
        expect_same_state(session, expected, setup.capacity);
      }
    }
  }

  /// Makes a few tokens likely, so that n-grams come up again.
  static Shaper favouring(std::vector<int> tokens) {
    return [tokens = std::move(tokens)](std::span<float> logits, std::int64_t /*row*/) {
      for (const int token : tokens) logits[token] += 6;
    };
  }
};
PUMICE_TEST_ON_EVERY_DEVICE(SearchStepOp);

// The rules: n-gram, run-limited, end, least length, forced first, forced last, most new tokens.

TEST_P(SearchStepOp, GreedyBansNgrams) {
  for (const std::int32_t n : {0, 1, 2, 3})
    expect_search({2, 1, 37, 14, {n, -1, -1, 0, -1, -1, 99}}, favouring({5, 36}));
}

TEST_P(SearchStepOp, LimitsARunToThree) { expect_search({1, 1, 11, 10, {0, 0, 2, 0, 0, -1, 99}}, favouring({0})); }

TEST_P(SearchStepOp, BeamsPassOverTheEndToken) {
  expect_search({2, 3, 50, 12, {2, 0, 2, 4, 0, 2, 11}}, favouring({0, 2, 7, 49}));
  expect_search({1, 8, 16, 6, {3, -1, 0, 0, -1, -1, 99}}, favouring({0}));
}

TEST_P(SearchStepOp, TheLastForcedTokenWinsOverTheFirst) {
  expect_search({1, 2, 9, 3, {0, -1, 2, 0, 0, 5, 1}}, favouring({}));
}

TEST_P(SearchStepOp, TiesGoToTheLowerRowThenToken) {
  expect_search({1, 3, 1031, 5, {0, -1, 1, 0, -1, -1, 99}},
                [](std::span<float> logits, std::int64_t) { std::ranges::fill(logits, 1); });
}

TEST_P(SearchStepOp, ARowOfNanDropsOut) {
  expect_search({1, 3, 21, 5, {0, -1, 2, 0, -1, -1, 99}}, [](std::span<float> logits, std::int64_t row) {
    if (row == 1) logits[4] = NAN;
  });
}

TEST_P(SearchStepOp, SearchesAWholeVocabulary) {
  expect_search({1, 2, 51289, 6, {2, 0, 2, 0, 0, -1, 99}}, favouring({3, 25000, 51288}));
}

}  // namespace
}  // namespace pumice::test
