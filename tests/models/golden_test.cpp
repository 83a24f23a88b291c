// The miniature's answers against transformers' and against the truth.

#include "models/cases.h"
#include "models/on_each_device.h"

namespace pumice::florence2 {
namespace {

class Miniature : public OnEachDevice {
 protected:
  Model model_in(Precision precision) const { return {miniature, device(), {.precision = precision}}; }

  /// All of them; or on a slow device `count`, spread over those of the first picture.
  static Records share_of(Records records, std::size_t count) {
    if (!is_slow()) return records;
    const std::string first = records.at(0)["image"].text("");
    std::erase_if(records, [&](const Setting& record) { return record["image"].text("") != first; });
    records = sampled(records, (records.size() / count) | 1);  // An odd stride alternates greedy and beam cases.
    records.resize(std::min(records.size(), count));
    return records;
  }
};

TEST_P(Miniature, GivesTransformersTokensInF32) {
  expect_answers(model_in(Precision::f32), share_of(golden("cases"), 4));
}

TEST_P(Miniature, AnswersInABatchAsAlone) {
  const Model model(miniature, device(), {.precision = Precision::f32, .vision_batch = 4});
  const Records all = golden("cases");
  // A caption and a detection have prompts and answers of different lengths.
  const Records records = is_slow() ? Records{all[1], all[11]} : sampled(all, 3);
  std::vector<PreparedImage> images;
  std::vector<Request> requests;
  for (const Setting& record : records) {
    images.push_back(model.prepare(load_image(data_folder + record["image"].text(""))));
    requests.push_back(request_of(record));
  }
  const std::vector<Result> results = model.run_each(model.encode(images), requests);
  ASSERT_EQ(results.size(), records.size());
  for (std::size_t i = 0; i < records.size(); ++i) expect_result(results[i], records[i]);
}

TEST_P(Miniature, RunsAtOtherImageSizes) {
  for (const Setting& record : share_of(golden("size_cases"), 1)) {
    const std::vector<int> size = integers_of(record["input_size"]);
    expect_answers(Model(miniature, device(), {.precision = Precision::f32, .image_size = Size{size[0], size[1]}}),
                   {record});
  }
}

TEST_P(Miniature, ScoresAsTransformers) { expect_scores(model_in(Precision::f32), share_of(golden("score_cases"), 1)); }

PUMICE_TEST_ON_DEVICES(Miniature, f32_devices());

class MiniatureInRelays : public Miniature {};

TEST_P(MiniatureInRelays, GivesTransformersTokensInF32) {
  expect_answers(model_in(Precision::f32), share_of(golden("cases"), 2));
}

TEST_P(MiniatureInRelays, GivesTheSameBitsWithout) {
  const Device plain = Device::open(
      GetParam().id, {.tier = GetParam().tier, .pipeline_cache = false, .relay = false, .self_check = false});
  const Image image = load_image(data_folder + "scenes/demo.png");
  const auto first_score = [&](const Device& on) {
    const Model model(miniature, on, {.precision = Precision::f32});
    return model.run(model.encode(image), {.task = Task::detect}).boxes.at(0).score;
  };
  EXPECT_EQ(first_score(device()), first_score(plain));
}

PUMICE_TEST_ON_DEVICES(MiniatureInRelays, relay_devices());
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(MiniatureInRelays);

class MiniatureInF16 : public Miniature {};

TEST_P(MiniatureInF16, FindsItsShapes) {
  const Model model = model_in(Precision::f16);
  Records right = golden("cases");
  std::erase_if(right, [](const Setting& record) { return !record["right"].flag(false) || !record["labels"]; });
  EncodedImages images(model);
  for (const Setting& record : share_of(right, 2)) {
    SCOPED_TRACE(record["image"].text("") + ": " + record["prompt"].text(""));
    // In f32 every coordinate is within 7 bins. Both sides are then truncated to whole pixels.
    const int side = std::max(record["width"].count(0), record["height"].count(0));
    expect_shapes(model.run(images.of(record), request_of(record)), record["truth"], 7 * side / 1000.0 + 1);
  }
}

PUMICE_TEST_ON_DEVICES(MiniatureInF16, model_devices());

}  // namespace
}  // namespace pumice::florence2
