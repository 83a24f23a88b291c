// Prompts, and the reading of answers, with no model run.

#include "models/florence2/answers.h"

#include <cmath>
#include <set>

#include "models/cases.h"
#include "models/florence2/tasks.h"

namespace pumice::florence2 {
namespace {

const Vocabulary& miniature_vocabulary() {
  static const Vocabulary vocabulary(miniature);
  return vocabulary;
}

/// `written` with each "[1 2]" spelt as location tokens.
std::string with_locations(std::string_view written) {
  std::string text;
  bool inside = false;
  for (const char c : written) {
    if (c == '[' || c == ']') inside = c == '[';
    text += c == '[' ? "<loc_" : c == ']' ? ">" : inside && c == ' ' ? "><loc_" : std::string(1, c);
  }
  return text;
}

Result read_tokens(Task task, std::vector<int> tokens, Size size = {1000, 1000}) {
  const std::vector<float> logprobs(tokens.size());
  return read_answer({std::move(tokens), logprobs}, task, size, miniature_vocabulary(), {"it", "the image"});
}

Result read_written(Task task, std::string_view written, Size size = {1000, 1000}) {
  return read_tokens(task, miniature_vocabulary().encode_framed(with_locations(written)), size);
}

template <class Shapes>
std::vector<std::string> labels_of(const Shapes& shapes) {
  std::vector<std::string> labels;
  labels.reserve(shapes.size());
  for (const auto& shape : shapes) labels.push_back(shape.label);
  return labels;
}

using Labels = std::vector<std::string>;
using Rings = std::vector<std::vector<float>>;

TEST(Tasks, AreFoundByNameOrTagInAnyCase) {
  ASSERT_EQ(all_tasks().size(), 15U);
  for (const Task task : all_tasks()) {
    EXPECT_EQ(find_task(task_name(task)), task);
    EXPECT_EQ(find_task(task_tag(task)), task);
  }
  for (const char* name : {"detect", "DETECT", "<OD>", "od", "<od>"}) EXPECT_EQ(find_task(name), Task::detect);
  for (const char* name : {"", "<>", "<", "<OD", "<DocVQA>"}) EXPECT_EQ(find_task(name), std::nullopt) << name;
  EXPECT_EQ(task_name(Task::region_ocr), "region-ocr");
}

TEST(Tasks, PromptsAreTransformers) {
  for (const Setting& record : golden("cases")) {
    const std::string prompt = prompt_of(request_of(record), {record["width"].count(0), record["height"].count(0)});
    EXPECT_EQ(miniature_vocabulary().encode_framed(prompt), integers_of(record["prompt_ids"])) << prompt;
  }
}

TEST(Tasks, TextIsTrimmedButAFreeFormPromptIsNot) {
  EXPECT_EQ(prompt_of({.task = Task::find, .text = "\u3000 a cat\n"}, {9, 9}), "Locate a cat in the image.");
  EXPECT_EQ(prompt_of({.task = Task::find, .prompt = " <DocVQA> who? "}, {9, 9}), " <DocVQA> who? ");
}

TEST(Tasks, ATagInAPromptExpandsAsInTransformers) {
  std::set<Task> seen;
  for (const Setting& record : golden("cases")) {
    if (!record["task"]) continue;
    const std::string expanded = record["prompt"].text("");
    const std::size_t region = expanded.find("<loc_");
    const std::string input =
        record["region"] ? expanded.substr(region, expanded.rfind('>') + 1 - region) : record["input_text"].text("");
    const std::string prompt = record["task"].text("") + input;
    EXPECT_EQ(prompt_of({.prompt = prompt}, {9, 9}), expanded);
    EXPECT_EQ(task_in_prompt(prompt), request_of(record).task);
    seen.insert(request_of(record).task);
  }
  EXPECT_EQ(seen.size(), 15U);
  for (const char* prompt : {"<OPEN_VOCABULARY_DETECTION> a cat\n", "a cat <OPEN_VOCABULARY_DETECTION>"}) {
    EXPECT_EQ(prompt_of({.prompt = prompt}, {9, 9}), "Locate a cat in the image.");
  }
  for (const char* prompt : {"<od>", "OD", "<OD_2>", "<detect>", "What is <OCR>?", ""}) {
    EXPECT_EQ(prompt_of({.prompt = prompt}, {9, 9}), prompt);
  }
  const auto refused = [](const char* prompt, const std::string& part) {
    return throws_error(ErrorKind::invalid_argument, part, [&] { prompt_of({.prompt = prompt}, {9, 9}); });
  };
  EXPECT_TRUE(refused("<OD>cats", "<OD> takes no text"));
  EXPECT_TRUE(refused("<CAPTION_TO_PHRASE_GROUNDING> ", "needs a text"));
}

TEST(Tasks, RegionsAreBinnedInF32AndClamped) {
  EXPECT_EQ(prompt_of({.task = Task::region_category, .region = Box{27, -5, 1080, 1e30F}}, {1080, 500}),
            "What is the region <loc_24><loc_0><loc_999><loc_999>?");
}

TEST(Tasks, AMissingInputIsAnError) {
  const auto rejects = [](const std::string& part, const Request& request) {
    return throws_error(ErrorKind::invalid_argument, part, [&] { prompt_of(request, {9, 9}); });
  };
  EXPECT_TRUE(rejects("ground needs a text", {.task = Task::ground, .text = " "}));
  EXPECT_TRUE(rejects("region-ocr needs a region", {.task = Task::region_ocr}));
  EXPECT_TRUE(rejects("caption takes no separate text", {.text = "Where is the cat?"}));
  EXPECT_TRUE(rejects("ocr takes no separate region", {.task = Task::ocr, .region = Box{0, 0, 5, 5}}));
  EXPECT_TRUE(rejects("prompt takes no separate text", {.task = Task::ground, .text = "Why?", .prompt = "<DocVQA>"}));
  EXPECT_TRUE(rejects("coordinate nan", {.task = Task::region_ocr, .region = Box{0, NAN, 1, 1}}));
}

// This answer and the next, and their truncated coordinates, are those that transformers' own tests assert.
TEST(Answers, BoxesShareTheLabelBeforeThem) {
  const Result result =
      read_written(Task::detect,
                   "car[53 333 933 774]door handle[425 503 474 515]wheel[709 576 865 772 150 584 309 773]", {640, 480});
  ASSERT_EQ(labels_of(result.boxes), (Labels{"car", "door handle", "wheel", "wheel"}));
  const std::vector<Box> expected = {
      {34, 160, 597, 371}, {272, 241, 303, 247}, {454, 276, 553, 370}, {96, 280, 198, 371}};
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const Box& box = result.boxes[i].box;
    EXPECT_EQ((Box{std::trunc(box.x1), std::trunc(box.y1), std::trunc(box.x2), std::trunc(box.y2)}), expected[i]);
  }
  EXPECT_FLOAT_EQ(result.boxes[0].box.x1, 34.24F);
}

TEST(Answers, OcrRegionsKeepTextThatSpansTokens) {
  const Result result =
      read_written(Task::ocr_regions, "<s><s>中新中[533 68 653 68 653 128 533 128]x[1 2 3]", {1300, 876});
  ASSERT_EQ(labels_of(result.quads), Labels{"中新中"});
  const std::array<float, 8> expected = {693, 60, 849, 60, 849, 112, 693, 112};
  for (int i = 0; i < 8; ++i) EXPECT_EQ(std::trunc(result.quads[0].corners[i]), expected[i]);
}

TEST(Answers, LabelsStayWhole) {
  const Result result = read_written(Task::detect, " two\nlines [1 2 3 4]a<b[1 2 3 4]café 猫[1 2 3 4]");
  EXPECT_EQ(labels_of(result.boxes), (Labels{"two\nlines", "a<b", "café 猫"}));
}

TEST(Answers, ALocationSpeltOutIsText) {
  const Vocabulary& vocabulary = miniature_vocabulary();
  std::vector<int> tokens;
  for (const char* part : {"<", "loc_1>", "<loc_5><loc_6><loc_7><loc_8>"}) {
    for (const int token : vocabulary.tokenizer.encode(part)) tokens.push_back(token);
  }
  const Result result = read_tokens(Task::detect, tokens);
  ASSERT_EQ(labels_of(result.boxes), Labels{"<loc_1>"});
  EXPECT_EQ(result.boxes[0].box, (Box{5.5, 6.5, 7.5, 8.5}));
}

TEST(Answers, OddBoxesAreReadAsTheyAre) {
  const Result result = read_written(Task::detect, "[9 8 1 2 5]short[1 2 3]last[1 2 3 4]tail");
  ASSERT_EQ(labels_of(result.boxes), (Labels{"", "last"}));
  EXPECT_EQ(result.boxes[0].box, (Box{9.5, 8.5, 1.5, 2.5}));

  const Result none = read_written(Task::detect, "nothing here");
  EXPECT_EQ(none.kind, ResultKind::boxes);
  EXPECT_TRUE(none.boxes.empty());
}

TEST(Answers, OnlyGroundingDropsBannedPhrases) {
  const char* const written = "the image[1 2 3 4]The image[1 2 3 4] it [1 2 3 4]";
  EXPECT_EQ(labels_of(read_written(Task::ground, written).boxes), Labels{"The image"});
  EXPECT_EQ(read_written(Task::detect, written).boxes.size(), 3U);
  EXPECT_EQ(labels_of(read_written(Task::proposals, written).boxes), (Labels{"", "", ""}));
}

TEST(Answers, PolygonsHaveInstancesAndRings) {
  const Result result =
      read_written(Task::find, "cat<poly>[1 2 3 4 5]<sep>[6 7]</poly><poly>[8 9]</poly>dog[1 2 3]cow[1 2 3 4]");
  EXPECT_EQ(result.kind, ResultKind::polygons);
  ASSERT_EQ(labels_of(result.polygons), (Labels{"cat", "cat", "cow"}));
  EXPECT_EQ(result.polygons[0].rings, (Rings{{1.5, 2.5, 3.5, 4.5}, {6.5, 7.5}}));
  EXPECT_EQ(result.polygons[1].rings, (Rings{{8.5, 9.5}}));

  EXPECT_EQ(read_written(Task::find, "cat[1 2 3 4]").kind, ResultKind::boxes);
  EXPECT_EQ(labels_of(read_written(Task::segment, "cat[1 2 3 4]").polygons), Labels{""});
  EXPECT_TRUE(read_written(Task::segment, "</poly><sep><poly></poly><poly>").polygons.empty());
}

TEST(Answers, AScoreIsTheGeometricMeanOfItsCoordinates) {
  const std::vector<int> tokens = miniature_vocabulary().tokenizer.encode(with_locations("a[1 2 3 4]"));
  const Result result = read_answer({tokens, {-9, -1, -2, -3, -2}}, Task::detect, {9, 9}, miniature_vocabulary(), {});
  ASSERT_EQ(result.boxes.size(), 1U);
  EXPECT_FLOAT_EQ(result.boxes[0].score, std::exp(-2.0F));
}

TEST(Answers, TextIsAlwaysUtf8) {
  const Vocabulary& vocabulary = miniature_vocabulary();
  std::vector<int> tokens = vocabulary.tokenizer.encode(" a𝄞");
  tokens.back() = vocabulary.tokenizer.size();  // It has no text, so the character is cut short.
  tokens.insert(tokens.end(), {vocabulary.padding, vocabulary.end});
  EXPECT_EQ(read_tokens(Task::caption, tokens).text, "a\uFFFD");
}

TEST(Answers, StreamedTextHoldsBackPartsOfCharacters) {
  const Vocabulary& vocabulary = miniature_vocabulary();
  const std::vector<int> bytes = vocabulary.tokenizer.encode("𝄞");
  ASSERT_EQ(bytes.size(), 4U);
  TextStream stream;
  for (int i = 0; i < 4; ++i) EXPECT_EQ(stream.next(vocabulary, bytes[i], false), i < 3 ? "" : "𝄞");
  EXPECT_EQ(stream.next(vocabulary, bytes[0], false), "");
  EXPECT_EQ(stream.next(vocabulary, vocabulary.end, true), "\uFFFD");
}

}  // namespace
}  // namespace pumice::florence2
