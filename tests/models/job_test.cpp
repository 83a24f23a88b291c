// What only a caller of the library can do with jobs and drawing. tests/cli has the rest.

#include <pumice/florence2_job.h>

#include <cmath>
#include <filesystem>

#include "models/cases.h"
#include "support/errors.h"
#include "support/scratch.h"

namespace pumice::florence2 {
namespace {

const Model& no_model() { throw std::logic_error("the model was asked for"); }

TEST(FolderJob, GoesOnAfterACallbackThrew) {
  const test::Scratch scratch;
  const Setting record = golden("cases").at(0);
  const std::string picture = test::contents_of(data_folder + record["image"].text(""));
  for (const char* name : {"a.png", "b.png", "c.png"}) scratch.write(std::string("photos/") + name, picture);
  const Model model(miniature, Device::open("cpu"));
  const auto the_model = [&]() -> const Model& { return model; };
  JobOptions options{
      .inputs = {scratch.path("photos")}, .requests = {request_of(record)}, .output = scratch.path("out")};
  const JobOptions plain = options;
  std::string lines;
  options.on_image = [&](const ImageReport& image) {
    lines += image.json;
    expect_result(image.answers.at(0).result, record);
    PUMICE_EXPECT_ERROR(run_job(plain, no_model), "another run");
    if (image.path.ends_with("a.png")) throw Error(ErrorKind::cancelled, "enough");
  };
  PUMICE_EXPECT_ERROR(run_job(options, the_model), "enough");

  const JobProgress counts = run_job(options, the_model);
  EXPECT_EQ(std::tuple(counts.done, counts.failed, counts.done_before, counts.remaining), std::tuple(2, 0, 1, 0));
  EXPECT_EQ(test::contents_of(options.output), lines);
  EXPECT_EQ(run_job(options, no_model).done_before, 3);
}

TEST(FolderJob, GoesOnInF32AfterAnOverflowAndReportsEachImageOnce) {
  const test::Scratch scratch;
  // With this deviation, any pixel but a black one is infinite in f16.
  const std::string touchy = scratch.path("touchy");
  std::filesystem::copy(miniature, touchy, std::filesystem::copy_options::recursive);
  scratch.write("touchy/processor_config.json",
                R"({"image_processor": {"size": 192, "image_mean": [0, 0, 0], "image_std": [1e-9, 1e-9, 1e-9]}})");
  const std::string black = data_folder + "../image/misleading/black.png", scene = data_folder + "scenes/demo.png";
  JobOptions options{.requests = {{.beams = 1, .max_tokens = 5}, {.task = Task::detect, .beams = 1, .max_tokens = 3}},
                     .batch = 2};
  for (const std::string& picture : {black, black, scene, black, scene}) {
    const std::string name = std::to_string(options.inputs.size()) + ".png";
    scratch.write(name, test::contents_of(picture));
    options.inputs.push_back(scratch.path(name));
  }
  const Device cpu = Device::open("cpu");
  const Model wide(touchy, cpu, {.precision = Precision::f32});
  const EncodedImage image = wide.encode(load_image(scene));

  for (const std::vector<std::string>& candidates : {std::vector<std::string>{}, {"A"}}) {
    std::optional<Model> narrow(std::in_place, touchy, cpu, ModelOptions{.precision = Precision::f16});
    std::vector<std::string> paths;
    std::vector<std::vector<Answer>> answers;
    options.candidates = candidates;
    options.on_image = [&](const ImageReport& report) {
      paths.push_back(report.path);
      answers.push_back(report.answers);
    };
    options.on_overflow = [&](const OverflowError&) -> const Model& {
      EXPECT_TRUE(narrow.has_value());
      narrow.reset();
      return wide;
    };
    ASSERT_EQ(run_job(options, [&]() -> const Model& { return narrow.value(); }).done, 5);
    EXPECT_FALSE(narrow.has_value());
    ASSERT_EQ(paths, options.inputs);
    for (const int i : {2, 4}) {
      ASSERT_EQ(answers[i].size(), 2);
      for (const Answer& answer : answers[i]) {
        if (candidates.empty()) {
          EXPECT_EQ(answer.result.tokens, wide.run(image, answer.request).tokens);
        } else {
          EXPECT_NEAR(answer.candidates.at(0).log_likelihood,
                      wide.score(image, answer.request, candidates)[0].log_likelihood, 1e-3);
        }
      }
    }
  }
}

TEST(FolderJob, RefusesWrongOptionsBeforeItAsksForTheModel) {
  PUMICE_EXPECT_ERROR(run_job({.inputs = {"a.png"}, .shards = 0}, no_model), "shard 0");
  PUMICE_EXPECT_ERROR(run_job({.inputs = {"a.png"}, .requests = {}}, no_model), "no request");
  PUMICE_EXPECT_ERROR(run_job({.inputs = {"a.png"}, .requests = {{.beams = 1}, {.beams = 3}}}, no_model), "told apart");
}

TEST(Drawing, PaintsACopy) {
  const Image black(100, 80);
  const auto red_at = [](const Image& image, int x, int y) { return image.pixels()[3 * (100 * y + x)]; };
  Answer answer{.result = {.kind = ResultKind::boxes, .boxes = {{"", {10.5F, 20.5F, 60.5F, 70.5F}}}}};
  const Image drawn = draw(black, {answer});
  EXPECT_GT(red_at(drawn, 10, 40), 200);
  EXPECT_EQ(red_at(drawn, 35, 40), 0);
  EXPECT_EQ(red_at(black, 10, 40), 0);

  PUMICE_EXPECT_ERROR(draw(black, {answer}, "missing.ttf"), "missing.ttf");
  answer.result.boxes[0].box.x1 = std::nanf("");
  PUMICE_EXPECT_ERROR(draw(black, {answer}), "not finite");
}

}  // namespace
}  // namespace pumice::florence2
