// Guards speed without a GPU, by the counts of plans made for recorded hardware.

#include <gtest/gtest.h>
#include <pumice/pumice.h>

#include <algorithm>
#include <set>

#include "models/florence2/graphs.h"
#include "vulkan/florence2_base.h"
#include "vulkan/planning.h"
#include "vulkan/shared_memory.h"

namespace pumice::vulkan {
namespace {

constexpr std::size_t megabyte = 1'000'000;

/// Florence-2-base in f16, for one 768 x 768 image and a prompt padded to `length`.
struct BaseGraphs {
  explicit BaseGraphs(int beams = 1, int length = 592) {
    const florence2::Config config = test::base_config();
    const test::BaseTypes types;
    vision = florence2::pixel_graph(config, types, DType::f16, {.size = {768, 768}});
    encoder = florence2::cross_cache_graph(config, types, DType::f16, {1, 577, length});
    step = florence2::step_graph(config, types, DType::f16,
                                 {.encoder = {1, 577, length}, .beams = beams, .capacity = 128});
  }

  std::vector<DispatchList> lists(const Hardware& hardware) const {
    return {dispatch_list_for(vision, hardware), dispatch_list_for(encoder, hardware),
            dispatch_list_for(step, hardware)};
  }

  Graph vision, encoder, step;
};

std::set<PipelineKey> pipelines_of(const std::vector<DispatchList>& lists) {
  std::set<PipelineKey> pipelines;
  for (const DispatchList& list : lists) {
    for (const Dispatch& dispatch : list.dispatches) pipelines.insert(dispatch.pipeline);
  }
  return pipelines;
}

std::size_t weight_bytes_of(const std::vector<DispatchList>& lists) {
  std::set<std::string> keys;
  std::size_t bytes = 0;
  for (const DispatchList& list : lists) {
    for (const plan::Kernel& kernel : list.plan.kernels) {
      for (const plan::View* view : kernel.reads()) {
        const plan::Storage& storage = list.plan.storages[view->storage];
        if (storage.constant && keys.insert(storage.constant->key).second) bytes += storage.bytes();
      }
    }
  }
  return bytes;
}

std::size_t checkpoint_bytes_of(const BaseGraphs& graphs) {
  std::set<std::string> names;
  std::size_t bytes = 0;
  for (const Graph& graph : {graphs.vision, graphs.encoder, graphs.step}) {
    for (const Node& node : graph.nodes()) {
      if (node.op() == "param" && names.insert(node.name()).second) bytes += node.output().type().bytes();
    }
  }
  return bytes;
}

class PlanOnTier : public testing::TestWithParam<Tier> {};

#ifdef PUMICE_COOPERATIVE_SHADERS
constexpr Tier built_tiers[] = {Tier::portable, Tier::khr, Tier::nv};
#else
constexpr Tier built_tiers[] = {Tier::portable};
#endif
INSTANTIATE_TEST_SUITE_P(, PlanOnTier, testing::ValuesIn(built_tiers),
                         [](const testing::TestParamInfo<Tier>& tier) { return to_string(tier.param); });

TEST_P(PlanOnTier, ADecodeStepStaysShort) {
  for (const int beams : {1, 3}) {
    const DispatchList step = dispatch_list_for(BaseGraphs(beams).step, h100(GetParam()));
    // Eight for each of six layers, or seven without relays; the embedding, the head, and two for the search.
    // A relay first marks its operands as unwritten.
    EXPECT_LE(step.dispatches.size(), h100(GetParam()).relays ? 53 : 46) << step.plan.to_string();
    if (h100(GetParam()).relays) {
      EXPECT_LE(std::ranges::count(step.dispatches, Wait::barrier, &Dispatch::wait), 1) << "after the embedding";
      EXPECT_LE(std::ranges::count(step.dispatches, Wait::counter, &Dispatch::wait), 3) << "from the head on";
    }
    EXPECT_LE(step.counts().pipelines, 14);
    // What is polled shares no memory.
    EXPECT_LE(step.counts().arena_bytes, h100(GetParam()).relays ? 1.1 * megabyte : megabyte);
  }
}

TEST_P(PlanOnTier, EncodingStaysFused) {
  const std::vector<DispatchList> lists = BaseGraphs().lists(h100(GetParam()));
  EXPECT_LE(lists[0].dispatches.size() + lists[1].dispatches.size(), 278);
  EXPECT_LE(lists[0].counts().arena_bytes, 64 * megabyte);
  EXPECT_LE(lists[1].counts().arena_bytes, 16 * megabyte);
  EXPECT_LE(pipelines_of(lists).size(), 56);
}

TEST_P(PlanOnTier, EachWeightIsHeldOnce) {
  const BaseGraphs greedy;
  std::vector<DispatchList> lists = greedy.lists(h100(GetParam()));
  for (DispatchList& list : BaseGraphs(3, 704).lists(h100(GetParam()))) lists.push_back(std::move(list));
  const std::size_t stored = checkpoint_bytes_of(greedy);
  EXPECT_EQ(stored / megabyte, 463) << "231 million parameters";
  // Biases and gains are widened to f32, and the image's positions are summed ahead.
  EXPECT_LE(weight_bytes_of(lists), stored + 3 * megabyte);
}

TEST_P(PlanOnTier, ALongerPromptNeedsNoNewPipeline) {
  const std::set<PipelineKey> built = pipelines_of(BaseGraphs(1, 608).lists(h100(GetParam())));
  for (const int length : {592, 624, 704}) {
    const BaseGraphs other(1, length);
    std::vector<std::string> added;
    for (const Graph& graph : {other.encoder, other.step}) {
      for (const Dispatch& dispatch : dispatch_list_for(graph, h100(GetParam())).dispatches) {
        if (!built.contains(dispatch.pipeline)) added.push_back(dispatch.cost.name);
      }
    }
    // The shortest prompts' embeddings are few enough to be gathered one element a thread.
    EXPECT_LE(added.size(), length == 592 ? 1 : 0) << length << ": " << testing::PrintToString(added);
  }
}

TEST_P(PlanOnTier, SmallDevicesStayWithinTheirLimits) {
  const BaseGraphs graphs(3);
  const Tier tier = GetParam();
  for (const Hardware& hardware :
       {h100(tier), Hardware{.tier = tier, .compute_units = 2, .subgroup = 16, .max_threads = 256},
        Hardware{.tier = tier, .compute_units = 2, .subgroup = 64, .max_threads = 256},
        Hardware{.tier = tier, .compute_units = 16, .subgroup = 16, .max_threads = 512},
        Hardware{.tier = tier, .compute_units = 16, .subgroup = 64, .max_threads = 1024, .shared_bytes = 65536}}) {
    for (const PipelineKey& pipeline : pipelines_of(graphs.lists(hardware))) {
      SCOPED_TRACE(fmt::format("{} on {} units with subgroups of {}", pipeline.module->name, hardware.compute_units,
                               hardware.subgroup));
      const int threads = static_cast<int>(pipeline.constants[0]);
      EXPECT_LE(threads, hardware.max_threads);
      EXPECT_EQ(threads % hardware.subgroup, 0);
      EXPECT_LE(test::shared_bytes_of(pipeline), hardware.shared_bytes);
    }
  }
}

TEST(PlanLimits, SharedMemoryIsReadFromTheShader) {
  Graph graph;
  graph.output("y", transpose(graph.input("x", DType::f32, {512, 512}), 0, 1));
  const PipelineKey pipeline = dispatch_list_for(graph, h100(Tier::portable)).dispatches.at(0).pipeline;
  EXPECT_EQ(test::shared_bytes_of(pipeline), 64 * 65 * 4) << pipeline.module->name;
}

TEST(PlanLimits, WorkgroupsBeyondOneAxisFoldIntoRows) {
  constexpr std::int64_t rows = 200'001;
  Graph graph;
  // Rows this long take a workgroup each.
  graph.output("y", softmax(graph.input("x", DType::f16, {rows, 4096})));
  const Dispatch dispatch = dispatch_list_for(graph, h100(Tier::portable)).dispatches.at(0);
  EXPECT_EQ(dispatch.groups_y, 4);
  EXPECT_EQ(dispatch.groups_x, 50'001);
}

}  // namespace
}  // namespace pumice::vulkan
