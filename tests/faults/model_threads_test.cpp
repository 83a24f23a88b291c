#include <pumice/florence2.h>

#include "faults/together.h"

namespace pumice::test {
namespace {

TEST(ManyThreadsAndOneModel, GetTheSceneRight) {
  const florence2::Model model("assets/miniature", Device::open("cpu", {.threads = 3}));
  run_together(3, [&](int index) {
    const florence2::Result result = model.run(model.encode(load_image("assets/scene.png")), {.beams = 1 + index});
    EXPECT_EQ(result.text, "A red square, a blue triangle and a green diamond.");
  });
}

}  // namespace
}  // namespace pumice::test
