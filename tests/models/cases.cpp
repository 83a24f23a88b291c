#include "models/cases.h"

#include <algorithm>
#include <cmath>

namespace pumice::florence2 {
namespace {

/// Shapes of any kind, as rings of coordinates.
struct Outline {
  std::string label;
  std::vector<std::vector<float>> rings;
};

std::vector<float> reals_of(const Setting& list) {
  std::vector<float> values;
  for (const Setting& item : list.items()) values.push_back(static_cast<float>(item.real(0)));
  return values;
}

std::vector<Outline> outlines_of(const Result& result) {
  std::vector<Outline> outlines;
  for (const auto& [label, box, score] : result.boxes) outlines.push_back({label, {{box.x1, box.y1, box.x2, box.y2}}});
  for (const auto& [label, corners, score] : result.quads)
    outlines.push_back({label, {{corners.begin(), corners.end()}}});
  for (const auto& [label, rings, score] : result.polygons) outlines.push_back({label, rings});
  return outlines;
}

std::vector<Outline> outlines_of(const Setting& record) {
  std::vector<Outline> outlines;
  for (const Setting& shape : record["bboxes"].otherwise(record["quad_boxes"]).items()) {
    outlines.push_back({"", {reals_of(shape)}});
  }
  for (const Setting& instance : record["polygons"].items()) {
    Outline& outline = outlines.emplace_back();
    for (const Setting& ring : instance.items()) outline.rings.push_back(reals_of(ring));
  }
  const Records labels = record["labels"].items();
  for (std::size_t i = 0; i < outlines.size(); ++i) outlines[i].label = labels.at(i).text("");
  return outlines;
}

ResultKind kind_in(const Setting& record) {
  if (record["bboxes"]) return ResultKind::boxes;
  if (record["quad_boxes"]) return ResultKind::quads;
  return record["polygons"] ? ResultKind::polygons : ResultKind::text;
}

/// transformers parses strings. It garbles a label with '<', a newline or non-ASCII text, and takes the tail of a
/// location ("loc_83>") for the label of a shape that has none. answers_test.cpp covers such answers.
bool is_garbled_upstream(const std::vector<Outline>& ours, const std::vector<Outline>& theirs) {
  const auto is_awkward = [](const Outline& outline) {
    return std::ranges::any_of(outline.label, [](unsigned char c) { return c == '<' || c == '\n' || c >= 0x80; });
  };
  return std::ranges::any_of(ours, is_awkward) ||
         std::ranges::any_of(theirs, [](const Outline& outline) { return outline.label.starts_with("loc_"); });
}

/// The last box of an answer that ends with one has the four tokens before </s>.
void expect_last_box_score(const Result& result, const Setting& record) {
  const std::vector<float> logprobs = reals_of(record["log_probs"]);
  if (result.boxes.empty() || result.truncated || !record["right"].flag(false) || !result.text.ends_with('>')) return;
  const float* const last = &logprobs[logprobs.size() - 5];
  EXPECT_NEAR(result.boxes.back().score, std::exp((last[0] + last[1] + last[2] + last[3]) / 4), 1e-3);
}

}  // namespace

Records golden(const std::string& list) {
  static const Setting file = Setting::read(data_folder + "golden.json");
  Records records = file[list].items();
  EXPECT_FALSE(records.empty()) << list;
  return records;
}

Records sampled(const Records& records, std::size_t stride) {
  Records some;
  for (std::size_t i = 0; i < records.size(); i += stride) some.push_back(records[i]);
  return some;
}

std::vector<int> integers_of(const Setting& list) {
  std::vector<int> values;
  for (const Setting& item : list.items()) values.push_back(item.count(0));
  return values;
}

Request request_of(const Setting& record) {
  Request request = {.text = record["input_text"].text(""), .max_tokens = record["max_tokens"].count(1024)};
  if (record["task"]) {
    request.task = find_task(record["task"].text("")).value();
  } else {
    request.prompt = record["prompt"].text("");
  }
  if (const std::vector<float> c = reals_of(record["region"]); !c.empty()) request.region = Box{c[0], c[1], c[2], c[3]};
  if (record["beams"]) request.beams = record["beams"].count(0);
  if (record["no_repeat"]) request.no_repeat = record["no_repeat"].count(0);
  request.starts_with = record["starts_with"].text("");
  return request;
}

const EncodedImage& EncodedImages::of(const Setting& record) {
  const std::string name = record["image"].text("");
  if (!images_.contains(name)) images_.emplace(name, model_.encode(load_image(folder_ + name)));
  return images_.at(name);
}

void expect_shapes(const Result& result, const Setting& record, double slack) {
  EXPECT_EQ(result.kind, kind_in(record));
  const std::vector<Outline> found = outlines_of(result), expected = outlines_of(record);
  ASSERT_EQ(found.size(), expected.size()) << result.text;
  for (std::size_t i = 0; i < found.size(); ++i) {
    EXPECT_EQ(found[i].label, expected[i].label);
    ASSERT_EQ(found[i].rings.size(), expected[i].rings.size()) << result.text;
    for (std::size_t ring = 0; ring < found[i].rings.size(); ++ring) {
      const std::vector<float>&ours = found[i].rings[ring], &theirs = expected[i].rings[ring];
      ASSERT_EQ(ours.size(), theirs.size()) << result.text;
      // transformers truncates its coordinates.
      for (std::size_t k = 0; k < ours.size(); ++k) EXPECT_NEAR(std::trunc(ours[k]), theirs[k], slack) << result.text;
    }
  }
}

void expect_result(const Result& result, const Setting& record) {
  SCOPED_TRACE(record["image"].text("") + ": " + record["prompt"].text("") + " beams " +
               std::to_string(record["beams"].count(0)) + ", limit " + std::to_string(record["max_tokens"].count(0)));
  ASSERT_EQ(result.tokens, integers_of(record["tokens"])) << result.text;
  EXPECT_EQ(result.text, record["text"].text(""));
  EXPECT_EQ(result.truncated, record["truncated"].flag(false));
  if (!is_garbled_upstream(outlines_of(result), outlines_of(record))) expect_shapes(result, record, 0);
  expect_last_box_score(result, record);
}

void expect_answers(const Model& model, const Records& records, const std::string& folder) {
  ASSERT_FALSE(records.empty());
  EncodedImages images(model, folder);
  for (const Setting& record : records) expect_result(model.run(images.of(record), request_of(record)), record);
}

void expect_scores(const Model& model, const Records& records, const std::string& folder) {
  ASSERT_FALSE(records.empty());
  EncodedImages images(model, folder);
  for (const Setting& record : records) {
    const Records expected = record["candidates"].items();
    std::vector<std::string> texts;
    for (const Setting& candidate : expected) texts.push_back(candidate["text"].text(""));
    const std::vector<Candidate> found = model.score(images.of(record), request_of(record), texts);
    ASSERT_EQ(found.size(), texts.size());
    for (std::size_t i = 0; i < found.size(); ++i) {
      const double likelihood = expected[i]["log_likelihood"].real(0);
      EXPECT_EQ(found[i].text, texts[i]);
      EXPECT_EQ(found[i].tokens, integers_of(expected[i]["tokens"]));
      EXPECT_NEAR(found[i].log_likelihood, likelihood, 1e-4 * (1 - likelihood)) << texts[i];
    }
  }
}

testing::AssertionResult throws_error(ErrorKind kind, const std::string& part, const std::function<void()>& run) {
  try {
    run();
  } catch (const Error& error) {
    if (error.kind() == kind && std::string(error.what()).find(part) != std::string::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "it threw kind " << static_cast<int>(error.kind()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "it threw nothing";
}

}  // namespace pumice::florence2
