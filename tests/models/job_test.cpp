// What only a caller of the library can do with jobs and drawing. tests/cli has the rest.

#include <pumice/florence2_job.h>

#include <cmath>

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
