// What int8 costs on the miniature's golden cases. It prints the figures of docs/cpu.md.

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "models/cases.h"
#include "models/florence2/vocabulary.h"

namespace pumice::florence2 {
namespace {

struct Tally {
  int cases = 0, same_tokens = 0, same_words = 0;
  std::vector<int> bins_moved;

  void add(const std::vector<int>& found, const std::vector<int>& expected, int first_location) {
    const auto is_location = [&](int token) { return token >= first_location && token < first_location + 1000; };
    const auto is_same_word = [&](int a, int b) { return a == b || (is_location(a) && is_location(b)); };
    ++cases;
    same_tokens += found == expected ? 1 : 0;
    if (!std::ranges::equal(found, expected, is_same_word)) return;
    ++same_words;
    for (std::size_t i = 0; i < found.size(); ++i) {
      if (is_location(found[i])) bins_moved.push_back(std::abs(found[i] - expected[i]));
    }
  }
};

// The miniature's own coordinates are up to 7 bins from the truth, so int8 must stay well inside that.
TEST(Int8Accuracy, TheMiniatureKeepsItsWordsAndShapes) {
  const Device device = Device::open("cpu");
  const Model model(miniature, device, {.precision = Precision::int8});
  const int first_location = Vocabulary(miniature).tokenizer.encode("<loc_0>").at(0);
  EncodedImages images(model);
  Tally right, others;
  for (const Setting& record : golden("cases")) {
    (record["right"].flag(false) ? right : others)
        .add(model.run(images.of(record), request_of(record)).tokens, integers_of(record["tokens"]), first_location);
  }
  fmt::print("{}\n", device.info().description);
  for (const auto& [name, tally] : {std::pair{"right in f32", right}, {"others", others}}) {
    ASSERT_FALSE(tally.bins_moved.empty());
    fmt::print(
        "{}: {} cases, {} with the same tokens, {} with the same words; {} of {} coordinates equal, worst {} bins\n",
        name, tally.cases, tally.same_tokens, tally.same_words, std::ranges::count(tally.bins_moved, 0),
        tally.bins_moved.size(), std::ranges::max(tally.bins_moved));
  }
  EXPECT_EQ(right.same_words, right.cases);
  EXPECT_LE(std::ranges::max(right.bins_moved), 5);
}

}  // namespace
}  // namespace pumice::florence2
