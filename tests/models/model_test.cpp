// What `Model` offers around a search: streaming, cancellation, limits, threads and memory.

#include <future>

#include "models/cases.h"

namespace pumice::florence2 {
namespace {

class ModelTest : public testing::Test {
 protected:
  static Image demo_picture() { return load_image(data_folder + "scenes/demo.png"); }

  testing::AssertionResult rejects(const std::string& part, const Request& request) const {
    return throws_error(ErrorKind::invalid_argument, part, [&] { model.run(image, request); });
  }

  const Device device = Device::open("cpu");
  const Model model{miniature, device};
  const EncodedImage image = model.encode(demo_picture());
  const Setting caption = golden("cases")[1];
};

TEST_F(ModelTest, DefaultsAreTheCheckpoints) {
  EXPECT_EQ(model.image_size(), (Size{192, 192}));
  EXPECT_EQ(image.size(), (Size{640, 480}));
  EXPECT_EQ(model.config().search.beams, 3);
  model.preload({}, model.default_batch());
  expect_result(model.run(image), caption);
}

TEST_F(ModelTest, StreamedTokensAddUpToTheAnswer) {
  EncodedImages images(model);
  for (const Setting& record : sampled(golden("cases"), 7)) {
    std::vector<int> tokens = {model.config().search.start_token};
    std::string text;
    Request request = request_of(record);
    request.on_token = [&](int token, const std::string& piece) {
      tokens.push_back(token);
      text += piece;
    };
    expect_result(model.run(images.of(record), request), record);
    EXPECT_EQ(tokens, integers_of(record["tokens"]));
    EXPECT_EQ(text, record["text"].text(""));
  }
}

TEST_F(ModelTest, EachRequestOfABatchStreamsItsOwn) {
  std::string first, third;
  const std::vector<Result> results =
      model.run_each({image, image, image},
                     {{.on_token = [&](int, const std::string& piece) { first += piece; }},
                      {.task = Task::ocr},
                      {.task = Task::detect, .on_token = [&](int, const std::string& piece) { third += piece; }}});
  EXPECT_EQ(first, results[0].text);
  EXPECT_EQ(third, results[2].text);
  EXPECT_NE(first, third);
}

TEST_F(ModelTest, CancellingStopsAtTheNextStepAndLeavesTheModelWhole) {
  int seen = 0;
  const Request request = {
      .beams = 1, .on_token = [&](int, const std::string&) { ++seen; }, .cancelled = [&] { return seen == 4; }};
  EXPECT_TRUE(throws_error(ErrorKind::cancelled, "cancelled", [&] { model.run(image, request); }));
  EXPECT_EQ(seen, 4);
  EXPECT_TRUE(throws_error(ErrorKind::cancelled, "cancelled", [&] { model.score(image, request, {"a"}); }));
  expect_result(model.run(image, {.beams = 1}), golden("cases")[0]);
}

TEST_F(ModelTest, ACallbackThatUsesTheModelIsAnErrorNotAHang) {
  EXPECT_TRUE(rejects("must not use the model", {.on_token = [&](int, const std::string&) { model.run(image); }}));
  expect_result(model.run(image), caption);
}

TEST_F(ModelTest, ThreadsMayShareIt) {
  const auto work = [&] { return model.run(model.encode(model.prepare(demo_picture()))); };
  std::future<Result> first = std::async(std::launch::async, work), second = std::async(std::launch::async, work);
  expect_result(first.get(), caption);
  expect_result(second.get(), caption);
}

TEST_F(ModelTest, APromptMayFillThePositionsAndNoMore) {
  std::string prompt;
  for (int i = 0; i < 1024 - 37 - 2; ++i) prompt += "<loc_1>";
  EXPECT_EQ(model.run(image, {.prompt = prompt, .max_tokens = 2}).tokens, (std::vector{2, 0, 2}));
  EXPECT_TRUE(rejects("has 988 tokens, but the limit at this image size is 987", {.prompt = prompt + "<loc_1>"}));
  EXPECT_TRUE(
      throws_error(ErrorKind::invalid_argument, "limit is 1024", [&] { model.score(image, {}, {prompt + prompt}); }));
}

TEST_F(ModelTest, WrongArgumentsAreNamed) {
  EXPECT_TRUE(rejects("beams must be from 1", {.beams = 0}));
  EXPECT_TRUE(rejects("beams must be from 1", {.beams = 1 << 30}));
  EXPECT_TRUE(rejects("max_tokens", {.max_tokens = 0}));
  EXPECT_TRUE(rejects("no_repeat", {.no_repeat = -1}));
  const auto invalid = [](const std::string& part, const std::function<void()>& run) {
    return throws_error(ErrorKind::invalid_argument, part, run);
  };
  EXPECT_TRUE(invalid("no pixels", [&] { model.encode(Image()); }));
  EXPECT_TRUE(invalid("u8[192, 192, 3]", [&] { model.encode(PreparedImage{Tensor(DType::u8, {9, 9, 3}), {9, 9}}); }));
  EXPECT_TRUE(invalid("2 images but 1 requests", [&] { model.run_each({image, image}, {Request()}); }));
  EXPECT_TRUE(invalid("another model", [&] { Model(miniature, device).run(image); }));
  EXPECT_TRUE(invalid("at most 1600", [&] { Model(miniature, device, {.image_size = Size{1601, 64}}); }));
  EXPECT_TRUE(invalid("no room for a prompt", [&] { Model(miniature, device, {.image_size = Size{1600, 1600}}); }));
  EXPECT_TRUE(invalid("too small", [&] { Model(miniature, device, {.image_size = Size{64, 0}}); }));
}

TEST_F(ModelTest, NothingInGivesNothingOut) {
  EXPECT_TRUE(model.encode(std::vector<PreparedImage>()).empty());
  EXPECT_TRUE(model.run(std::vector<EncodedImage>()).empty());
  EXPECT_TRUE(model.score(image, {}, {}).empty());
}

TEST_F(ModelTest, APreparedImageOutlivesChangesToItsSource) {
  Image frame(192, 192);
  const PreparedImage prepared = model.prepare(frame);
  frame.mutable_pixels()[0] = 7;
  EXPECT_EQ(prepared.pixels.values<std::uint8_t>()[0], 0);
}

TEST_F(ModelTest, ManyTextsScoreAsEachAlone) {
  std::vector<std::string> texts = {std::string(150, '~')};
  for (int i = 0; i < 40; ++i) texts.push_back("A red square " + std::string(i % 11, '~'));
  const std::vector<Candidate> together = model.score(image, {}, texts);
  for (const int i : {0, 1, 23, 40}) {
    const double alone = model.score(image, {}, {texts[i]})[0].log_likelihood;
    EXPECT_NEAR(together[i].log_likelihood, alone, -1e-4 * alone);
  }
}

TEST_F(ModelTest, IconsRunAtTheirOwnSizeInBatchesOf128) {
  const Model small(miniature, device, {.image_size = Size{64, 64}});
  const Setting record = golden("size_cases")[0];
  const PreparedImage icon = small.prepare(demo_picture());
  ASSERT_EQ(icon.pixels.shape(), (Shape{64, 64, 3}));
  const std::vector<Result> results = small.run(small.encode(std::vector(128, icon)), request_of(record));
  ASSERT_EQ(results.size(), 128U);
  for (const Result& result : results) expect_result(result, record);
}

TEST_F(ModelTest, ABatchPastTheLargestGraphRunsInParts) {
  std::vector<Request> requests(258, {.beams = 1, .max_tokens = 3});
  std::string streamed;
  requests.back().task = Task::ocr;
  requests.back().on_token = [&](int, const std::string& piece) { streamed += piece; };
  const std::vector<Result> results = model.run_each(std::vector(requests.size(), image), requests);
  EXPECT_EQ(results[256].text, "A");
  EXPECT_EQ(results[257].text, "OPEN");
  EXPECT_EQ(streamed, "OPEN");
}

TEST_F(ModelTest, MemoryStaysFlatOverRaggedBatches) {
  const PreparedImage prepared = model.prepare(demo_picture());
  const auto round = [&] {
    for (const int batch : {3, 1, 4, 2}) model.run(model.encode(std::vector(batch, prepared)), {.max_tokens = 2});
    return device.peak_memory_bytes();
  };
  round();
  const std::size_t settled = round();
  ASSERT_GT(settled, 0U);
  for (int i = 0; i < 3; ++i) EXPECT_EQ(round(), settled);
}

}  // namespace
}  // namespace pumice::florence2
