#include <pumice/generate.h>

#include "ops/philox.h"
#include "ops/search_by_hand.h"
#include "support/devices.h"
#include "support/tensors.h"

namespace pumice::test {
namespace {

using ops::SearchRule;
using enum ops::SearchRule;

struct SearchSetup {
  int beams, vocabulary, capacity;
  std::vector<SlotSetup> slots;
  bool samples = false;
};

constexpr int most_bad_words = 3, longest_bad_word = 4;

/// One compiled step, with its slots set up.
class DeviceSearch {
 public:
  DeviceSearch(const SearchSetup& setup, const Device& device, bool decomposed)
      : setup_(setup), session_(compile(graph_of(setup), device, {.force_decomposition = decomposed})) {
    for (const char* name : {"forced", "bad_words"}) {
      const DeviceTensor& table = tensor(name);
      table.write(Tensor(table.type().shape, std::vector(table.type().elements(), -1)));
    }
    for (const char* name : {"rules", "suppressed"}) tensor(name);
    for (int slot = 0; slot < std::ssize(setup.slots); ++slot) set_up(slot, setup.slots[slot]);
  }

  void step(const Tensor& logits) { session_.run({{"logits", logits}}); }

  void expect_log(int slot, int position, const std::vector<SearchByHand::Candidate>& expected) {
    const Shape shape = tensor("log").type().shape;
    const std::vector<float> log = part<float>("log", slot);
    const float* entry = &log[position % shape[1] * shape[2] * ops::log_field_count];
    for (const auto& [score, logprob, parent, token] : expected) {
      expect_same_score(entry[ops::log_score], score);
      if (std::isfinite(score)) expect_same_score(entry[ops::log_logprob], logprob);
      EXPECT_EQ(entry[ops::log_parent], parent);
      EXPECT_EQ(entry[ops::log_token], token);
      entry += ops::log_field_count;
    }
    const int beams = setup_.slots[slot].integer(rule_beams);
    if (std::ssize(expected) < ops::candidate_count(beams)) {
      EXPECT_EQ(std::tuple(entry[ops::log_score], entry[ops::log_parent], entry[ops::log_token]),
                std::tuple(-INFINITY, 0, 0));
    }
  }

  void expect_state(int slot, const SearchByHand& expected) {
    EXPECT_EQ(part<std::int32_t>("position", slot), std::vector(setup_.beams, expected.position));
    EXPECT_EQ(part<std::int32_t>("key_lengths", slot)[0], expected.is_idle ? 0 : 7);
    for (int beam = 0; beam < std::ssize(expected.beams) && !expected.is_idle; ++beam) {
      const auto [text, ancestors, score] = expected.beams[beam];
      const auto row_of = [&](const char* name, int offset) {
        const std::vector<int> table = part<std::int32_t>(name, slot);
        std::vector<int> row(&table[beam * setup_.capacity], &table[beam * setup_.capacity] + expected.position);
        for (int& entry : row) entry -= offset;
        return row;
      };
      EXPECT_EQ(row_of("tokens", 0), std::vector(text.begin() + 1, text.end())) << "beam " << beam;
      EXPECT_EQ(row_of("ancestors", slot * setup_.beams), ancestors) << "beam " << beam;
      EXPECT_EQ(part<std::int32_t>("last", slot)[beam], text.back());
      expect_same_score(part<float>("scores", slot)[beam], score);
    }
  }

 private:
  static Graph graph_of(const SearchSetup& setup) {
    Graph graph("search");
    const SearchConfig widest = {.beams = setup.beams,
                                 .bad_words = std::vector(most_bad_words, std::vector(longest_bad_word, 0)),
                                 .sampling = setup.samples ? std::optional(Sampling()) : std::nullopt};
    generate::build_step(graph, {static_cast<int>(setup.slots.size()), setup.capacity, widest},
                         [&](const generate::Step& step) {
                           return graph.input("logits", DType::f32, {step.tokens.dim(0), setup.vocabulary});
                         });
    return graph;
  }

  static void expect_same_score(float actual, double expected) {
    if (std::isinf(expected)) {
      EXPECT_EQ(actual, expected);
    } else {
      EXPECT_NEAR(actual, expected, 1e-5 * (1 + std::abs(expected)));
    }
  }

  const DeviceTensor& tensor(const std::string& name) { return session_.tensor("search." + name); }

  template <class T>
  std::vector<T> part(const char* name, int slot) {
    std::vector<T> values(tensor(name).type().elements() / setup_.slots.size());
    tensor(name).read_bytes(slot * values.size() * sizeof(T), values.data(), values.size() * sizeof(T));
    return values;
  }

  template <class T>
  void put(const char* name, int slot, std::int64_t index, T value) {
    tensor(name).write_bytes(slot * (tensor(name).type().bytes() / setup_.slots.size()) + index * sizeof(T), &value,
                             sizeof(T));
  }

  void set_up(int slot, const SlotSetup& setup) {
    for (int rule = 0; rule < search_rule_count; ++rule) put("rules", slot, rule, setup.rule(SearchRule(rule)));
    for (const auto& [position, token] : setup.forced) put("forced", slot, position, token);
    for (const auto& [token, flags] : setup.suppressed)
      put("suppressed", slot, token, static_cast<std::uint8_t>(flags));
    for (int i = 0; i < std::ssize(setup.bad_words); ++i) {
      const std::vector<int>& word = setup.bad_words[i];
      for (int back = 0; back < std::ssize(word); ++back) {
        put("bad_words", slot, i * longest_bad_word + back, word.rbegin()[back]);
      }
    }
    if (setup_.samples) put("key", slot, 0, setup.key);
    put("key_lengths", slot, 0, setup.is_idle ? 0 : 7);
  }

  const SearchSetup& setup_;
  Session session_;
};

class SelectTokensOp : public DeviceTest {
 protected:
  /// Changes a step's random logits for one row.
  using Shaper = std::function<void(std::span<float> logits, std::int64_t row)>;

  /// The reference runs the decomposition. It takes seconds to compile, so the others run it only where asked.
  static void expect_search(const SearchSetup& setup, const Shaper& shape_logits, bool also_decomposed = false) {
    expect_search(setup, shape_logits, DeviceSearch(setup, device(), false));
    if (also_decomposed && (GetParam().name == "cpu" || GetParam().tier == Tier::portable)) {
      expect_search(setup, shape_logits, DeviceSearch(setup, device(), true));
    }
  }

  /// Makes a few tokens likely, so that n-grams come up again.
  static Shaper favouring(std::vector<int> tokens) {
    return [tokens = std::move(tokens)](std::span<float> logits, std::int64_t /*row*/) {
      for (const int token : tokens) logits[token] += 6;
    };
  }

 private:
  /// Steps until the tables are full, and once more.
  static void expect_search(const SearchSetup& setup, const Shaper& shape_logits, DeviceSearch search) {
    std::vector<SearchByHand> expected;
    for (const SlotSetup& slot : setup.slots) expected.emplace_back(slot, setup.capacity);
    const std::int64_t rows = std::ssize(setup.slots) * setup.beams;
    for (int step = 0; step <= setup.capacity && !HasFailure(); ++step) {
      Tensor logits = random_tensor({DType::f32, {rows, setup.vocabulary}}, step, -2, 2);
      const auto from_row = [&](std::int64_t row) {
        return logits.mutable_values<float>().subspan(row * setup.vocabulary);
      };
      for (std::int64_t row = 0; row < rows; ++row) shape_logits(from_row(row).first(setup.vocabulary), row);
      search.step(logits);
      for (int slot = 0; slot < std::ssize(expected); ++slot) {
        SCOPED_TRACE("step " + std::to_string(step) + ", slot " + std::to_string(slot));
        if (!expected[slot].is_idle) {
          search.expect_log(slot, step, expected[slot].step(from_row(slot * setup.beams), setup.vocabulary));
        }
        search.expect_state(slot, expected[slot]);
      }
    }
  }
};
PUMICE_TEST_ON_EVERY_DEVICE(SelectTokensOp);

/// One slot for each rule. They expect tokens 0, 5 and 36 to be likely.
std::vector<SlotSetup> slots_with_each_rule(float beams) {
  std::vector<SlotSetup> slots = {
      {},
      {{{rule_ngram, 1}}},
      {{{rule_ngram, 2}}},
      {{{rule_ngram, 3}, {rule_start, 5}}},
      {.is_idle = true},
      {{{rule_end, 0}, {rule_min_steps, 9}}},
      {{{rule_end, 5}, {rule_prefix, 2}, {rule_max_steps, 7}}, {{0, 5}, {1, 9}, {6, 5}}},
      {{{rule_penalty, 1.7F}, {rule_start, 36}}},
      {{{rule_penalty, 0.5F}}},
      {.rules = {{rule_begin, 1}}, .suppressed = {{0, 2}, {5, 2}, {36, 1}}},
      {.rules = {{rule_start, 5}}, .bad_words = {{5, 0}, {5, 36}, {0, 0, 5, 5}}},
  };
  for (SlotSetup& slot : slots) slot.rules[rule_beams] = beams;
  return slots;
}

TEST_P(SelectTokensOp, GreedyAppliesEachRule) {
  expect_search({1, 37, 20, slots_with_each_rule(1)}, favouring({0, 5, 36}));
}

TEST_P(SelectTokensOp, BeamsApplyEachRule) {
  SearchSetup setup = {3, 37, 12, slots_with_each_rule(3)};
  setup.slots.push_back({{{rule_beams, 2}, {rule_end, 5}, {rule_ngram, 2}}});
  setup.slots.push_back({{{rule_beams, 1}, {rule_end, 5}, {rule_min_steps, 6}, {rule_penalty, 2}}});
  expect_search(setup, favouring({0, 5, 36}), true);
}

TEST_P(SelectTokensOp, TiesGoToTheLowerRowThenToken) {
  expect_search({8, 2100, 2, {{{{rule_beams, 8}, {rule_end, 1}}}}},
                [](std::span<float> logits, std::int64_t) { std::ranges::fill(logits, 1); });
}

TEST_P(SelectTokensOp, ARowThatIsNotFiniteComesFirst) {
  const SlotSetup free = {{{rule_beams, 3}}}, forced = {{{rule_beams, 3}}, {{0, 4}}};
  expect_search({3, 37, 1, {free, free, forced}}, [](std::span<float> logits, std::int64_t row) {
    if (row == 1 || row == 6) logits[4] = NAN;
    if (row / 3 == 1) logits[9] = INFINITY;
  });
}

TEST_P(SelectTokensOp, SearchesAWholeVocabulary) {
  const SlotSetup slot = {.rules = {{rule_beams, 3}, {rule_ngram, 2}, {rule_end, 2}, {rule_penalty, 1.1F}},
                          .suppressed = {{40000, 1}}};
  expect_search({3, 51289, 4, {slot}}, favouring({2, 3, 4, 5, 25000, 25001, 40000, 51288}));
}

TEST_P(SelectTokensOp, EveryBackendDrawsTheSameTokens) {
  const int vocabulary = GetParam().id == "reference" ? 61 : 2100;
  SearchSetup setup = {2, vocabulary, 4, {{{{rule_beams, 2}}}, {}}, true};
  for (const auto& [temperature, top_k, top_p] :
       {std::array{1.F, 0.F, 1.F}, {3.F, 40.F, 1.F}, {2.F, 0.F, 0.4F}, {4.F, 9.F, 0.7F}, {9.F, 9999.F, 1e-20F}}) {
    setup.slots.push_back(
        {.rules = {{rule_temperature, temperature}, {rule_top_k, top_k}, {rule_top_p, top_p}, {rule_ngram, 1}},
         .forced = {{2, 8}},
         .key = {static_cast<std::uint32_t>(setup.slots.size()), 0x89ABCDEF}});
  }
  expect_search(setup, favouring({0, 5, vocabulary - 1}));
}

// The answers are among those that Philox's authors publish with Random123.
TEST(Philox, GivesThePublishedWords) {
  using Words = std::array<std::uint32_t, 4>;
  const Words counter = {0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344};
  const Words expected = {0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1};
  const std::array<std::uint32_t, 2> key = {0xA4093822, 0x299F31D0};
  EXPECT_EQ(philox({}, {}), (Words{0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8}));
  EXPECT_EQ(philox(counter, key), expected);

  Graph graph;
  const auto word = [&](std::uint32_t bits) { return full(graph, DType::i32, {1}, static_cast<std::int32_t>(bits)); };
  const std::array<Value, 4> words = ops::philox(
      {word(counter[0]), word(counter[1]), word(counter[2]), word(counter[3])}, {word(key[0]), word(key[1])});
  graph.output("words", concat({words.begin(), words.end()}, 0));
  EXPECT_EQ(Session(compile(graph, reference_device())).run().at("words").to_vector<std::int64_t>(),
            std::vector<std::int64_t>(expected.begin(), expected.end()));
}

}  // namespace
}  // namespace pumice::test
