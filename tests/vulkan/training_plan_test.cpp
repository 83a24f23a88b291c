// Guards the memory of fine-tuning without a GPU.

#include <gtest/gtest.h>

#include "models/florence2/finetune/loss_graph.h"
#include "vulkan/planning.h"

namespace pumice::vulkan {
namespace {

TEST(TrainingPlan, ABatchOf8OnAllLayersHasAnArenaUnder5GB) {
  using namespace florence2::finetuning;
  const florence2::Config config = test::base_config();
  const test::BaseTypes types;
  const BatchShape shape{8, {768, 768}, 15, 64, DType::f16};
  const AdapterLayout layout(config, types, {.targets = "all", .image_size = shape.image_size});
  const Graph graph = loss_graph(config, types, layout, shape, MinimizeOptions{.max_norm = 1, .loss_scale = 65536});
  EXPECT_LT(dispatch_list_for(graph, h100(Tier::portable)).counts().arena_bytes, 5'000'000'000U);
}

}  // namespace
}  // namespace pumice::vulkan
