// Requests that enter and leave a running batch.

#include <algorithm>
#include <cmath>

#include "models/cases.h"
#include "models/on_each_device.h"
#include "support/errors.h"
#include "support/posing_as_gpu.h"

namespace pumice::florence2 {
namespace {

std::map<std::int64_t, Outcome<Result>> drained(Stream& stream) {
  std::map<std::int64_t, Outcome<Result>> outcomes;
  while (!stream.empty()) {
    for (Outcome<Result>& outcome : stream.advance()) outcomes.emplace(outcome.id(), std::move(outcome));
  }
  return outcomes;
}

/// Each record is transformers' answer to one request alone. Returns their indices in the order in which they ended.
std::vector<std::int64_t> expect_streamed(const Model& model, int slots, const Records& records) {
  Stream stream = model.stream(slots);
  std::vector<std::int64_t> ended;
  for (std::int64_t next = 0; next < std::ssize(records) || !stream.empty();) {
    for (; next < std::ssize(records) && stream.has_room(); ++next) {
      const PreparedImage image = model.prepare(load_image(data_folder + records[next]["image"].text("")));
      EXPECT_EQ(stream.add(stream.encode(image), request_of(records[next])), next);
    }
    for (Outcome<Result>& outcome : stream.advance()) {
      expect_result(outcome.get(), records.at(outcome.id()));
      ended.push_back(outcome.id());
    }
  }
  EXPECT_EQ(ended.size(), records.size());
  return ended;
}

class StreamOnDevice : public OnEachDevice {};

TEST_P(StreamOnDevice, EachRequestGetsItsAnswerAloneAndAShortOneLeavesFirst) {
  const Records all = golden("cases");
  // A detection, and then two captions that take turns in the other slot.
  const Records records = is_slow() ? Records{all[11], all[1], all[1]} : sampled(all, 7);
  const Model model(miniature, device(), {.precision = Precision::f32, .vision_batch = is_slow() ? 1 : 2});
  EXPECT_FALSE(std::ranges::is_sorted(expect_streamed(model, is_slow() ? 2 : 3, records)));
}

PUMICE_TEST_ON_DEVICES(StreamOnDevice, f32_devices());

TEST(StreamPacing, StepsThatRunAheadAndSlotsThatGrowChangeNothing) {
  const Model model(miniature, Device(std::make_shared<test::CpuPosingAsGpu>()), {.vision_batch = 2});
  for (const int slots : {0, 2}) expect_streamed(model, slots, sampled(golden("cases"), 23));
}

class Streams : public testing::Test {
 protected:
  const Model model{miniature, Device::open("cpu")};
  const EncodedImage image = model.encode(load_image(data_folder + "scenes/demo.png"));
};

TEST_F(Streams, AFailureIsItsRequestsAlone) {
  const Setting caption = golden("cases")[1];
  Stream stream = model.stream(2);
  int asked = 0;
  stream.add(image, {.cancelled = [&] { return ++asked > 3; }});
  stream.add(image, {.on_token = [](int, const std::string&) { throw Error(ErrorKind::cancelled, "enough"); }});
  PUMICE_EXPECT_ERROR(stream.add(image, {.max_tokens = 0}), "max_tokens");
  stream.add(image, request_of(caption));
  std::map<std::int64_t, Outcome<Result>> outcomes = drained(stream);
  PUMICE_EXPECT_ERROR(outcomes.at(0).get(), "cancelled");
  PUMICE_EXPECT_ERROR(outcomes.at(1).get(), "enough");
  expect_result(outcomes.at(2).get(), caption);
}

TEST_F(Streams, ASeedGivesTheSameSampleAloneAndInAnySlot) {
  const auto seeded = [](std::uint64_t seed) { return Request{.max_tokens = 12, .temperature = 4, .seed = seed}; };
  const std::vector<std::uint64_t> seeds = {1, 2, 1, 3, 2};
  Stream stream = model.stream(2);
  for (const std::uint64_t seed : seeds) stream.add(image, seeded(seed));
  std::map<std::int64_t, Outcome<Result>> outcomes = drained(stream);
  ASSERT_EQ(outcomes.size(), seeds.size());
  for (auto& [id, outcome] : outcomes) EXPECT_EQ(outcome.get().tokens, model.run(image, seeded(seeds[id])).tokens);
  EXPECT_NE(outcomes.at(0).get().tokens, outcomes.at(1).get().tokens);
}

TEST_F(Streams, SamplesFollowTransformersSoftmax) {
  constexpr int draws = 200;
  const Setting record = Setting::read(data_folder + "settings.json")["sampling_cases"].items().at(0);
  const std::vector<int> tokens = integers_of(record["tokens"]);
  Request request = request_of(record);
  request.temperature = record["temperature"].real(0);
  request.top_k = static_cast<int>(tokens.size());
  Stream stream = model.stream(8);
  for (int seed = 0; seed < draws; ++seed) {
    request.seed = seed;
    stream.add(image, request);
  }
  std::map<int, int> counts;
  for (auto& [id, outcome] : drained(stream)) ++counts[outcome.get().tokens.at(2)];

  double chi_square = 0;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    const double expected = draws * record["probabilities"].items().at(i).real(0);
    chi_square += std::pow(counts[tokens[i]] - expected, 2) / expected;
  }
  ASSERT_EQ(counts.size(), 4U) << "a token outside the top k was drawn";
  EXPECT_LT(chi_square, 16.3) << "the 99.9th percentile, with 3 degrees of freedom";
}

}  // namespace
}  // namespace pumice::florence2
