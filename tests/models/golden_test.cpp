// The miniature's answers against transformers' and against the truth.

#include "models/cases.h"
#include "models/on_each_device.h"

namespace pumice::florence2 {
namespace {

class Miniature : public OnEachDevice {
 protected:
  Model model_in(Precision precision) const { return {miniature, device(), {.precision = precision}}; }

  /// The strides are odd, so that greedy and beam cases alternate.
  Records share_of(const Records& records, std::size_t slow_stride) const {
    return sampled(records, is_slow() ? slow_stride : 1);
  }

  void expect_true_shapes(Precision precision) const {
    const Model model = model_in(precision);
    Records right = golden("cases");
    std::erase_if(right, [](const Setting& record) { return !record["right"].flag(false) || !record["labels"]; });
    EncodedImages images(model);
    for (const Setting& record : share_of(right, 21)) {
      SCOPED_TRACE(record["image"].text("") + ": " + record["prompt"].text(""));
      // In f32 every coordinate is within 7 bins. Both sides are then truncated to whole pixels.
      const int side = std::max(record["width"].count(0), record["height"].count(0));
      expect_shapes(model.run(images.of(record), request_of(record)), record["truth"], 7 * side / 1000.0 + 1);
    }
  }
};

TEST_P(Miniature, GivesTransformersTokensInF32) {
  expect_answers(model_in(Precision::f32), share_of(golden("cases"), 13));
}

TEST_P(Miniature, AnswersInABatchAsAlone) {
  const Model model(miniature, device(), {.precision = Precision::f32, .vision_batch = 4});
  const Records records = sampled(golden("cases"), is_slow() ? 37 : 3);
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
  for (const Setting& record : share_of(golden("size_cases"), 7)) {
    const std::vector<int> size = integers_of(record["input_size"]);
    expect_answers(Model(miniature, device(), {.precision = Precision::f32, .image_size = Size{size[0], size[1]}}),
                   {record});
  }
}

TEST_P(Miniature, ScoresAsTransformers) { expect_scores(model_in(Precision::f32), share_of(golden("score_cases"), 5)); }

TEST_P(Miniature, FindsItsShapesInF16) { expect_true_shapes(Precision::f16); }

PUMICE_TEST_ON_DEVICES(Miniature, model_devices());

}  // namespace
}  // namespace pumice::florence2
