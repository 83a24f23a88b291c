// What only a caller of the library can do with datasets. tests/cli has the rest.

#include <pumice/florence2_dataset.h>

#include <cmath>

#include <gmock/gmock.h>

#include "support/errors.h"
#include "support/scratch.h"

namespace pumice::florence2 {
namespace {

DatasetImage image_with(const std::string& path, std::vector<LabelledBox> boxes) {
  return {path, {200, 100}, {{.result = {.kind = ResultKind::boxes, .boxes = std::move(boxes)}}}};
}

TEST(Dataset, SortsCornersClipsToTheImageAndLeavesOutWhatIsFlat) {
  const test::Scratch scratch;
  scratch.write("a.jpg", "pixels");
  const DatasetImage image = image_with(
      scratch.path("a.jpg"), {{"dog", {60, 50, 20, 10}}, {"", {150, -20, 300, 100}}, {"cat", {5, 5, 5, 50}}});
  EXPECT_THAT(write_dataset({image}, {.yolo = scratch.path("yolo")}),
              testing::ElementsAre("left out 1 shape(s) with no area"));
  EXPECT_EQ(test::contents_of(scratch.path("yolo/labels/a.txt")),
            "0 0.200000 0.300000 0.200000 0.400000\n1 0.875000 0.500000 0.250000 1.000000\n");
  EXPECT_THAT(test::contents_of(scratch.path("yolo/data.yaml")), testing::EndsWith("0: \"dog\"\n  1: \"object\"\n"));
  EXPECT_EQ(test::contents_of(scratch.path("yolo/images/a.jpg")), "pixels");
}

TEST(Dataset, LabelsGoBesideImagesThatAreInPlace) {
  const test::Scratch scratch;
  scratch.write("set/images/train/a.jpg", "pixels");
  write_dataset({image_with(scratch.path("set/images/train/a.jpg"), {{"dog", {0, 0, 200, 100}}})},
                {.yolo = scratch.path("set")});
  EXPECT_EQ(test::contents_of(scratch.path("set/labels/train/a.txt")), "0 0.500000 0.500000 1.000000 1.000000\n");
}

TEST(Dataset, NamesWhatIsWrongWithAnImage) {
  const test::Scratch scratch;
  const DatasetOptions options{.coco = scratch.path("coco.json")};
  const DatasetImage plain = image_with("a.jpg", {});
  PUMICE_EXPECT_ERROR(write_dataset({plain, plain}, options), "a.jpg", "twice");
  PUMICE_EXPECT_ERROR(write_dataset({{"a.jpg", {}}}, options), "a.jpg", "0x0");
  PUMICE_EXPECT_ERROR(write_dataset({image_with("a.jpg", {{"", {0, 0, NAN, 1}}})}, options), "a.jpg", "not finite");
}

}  // namespace
}  // namespace pumice::florence2
