// Guards speed without a GPU, by the counts of plans made for recorded hardware.

#include <gtest/gtest.h>
#include <pumice/pumice.h>

#include <algorithm>
#include <set>

#include "models/florence2/graphs.h"
#include "passes/graph_passes.h"
#include "text/search.h"
#include "vulkan/florence2_base.h"
#include "vulkan/shared_memory.h"

namespace pumice::vulkan {
namespace {

constexpr std::size_t megabyte = 1'000'000;

Hardware h100(Tier tier) {
  return {.tier = tier,
          .relays = tier != Tier::portable,
          .compute_units = 132,
          .subgroup = 32,
          .max_threads = 1024,
          .shared_bytes = 49152};
}

/// Decomposes as the Vulkan backend would on this hardware.
class PlanningBackend final : public Backend {
 public:
  explicit PlanningBackend(const Hardware& hardware) : hardware_(hardware) {}
  DeviceInfo info() const override { return {}; }
  bool supports(const Node& node) const override { return has_kernel(node, hardware_); }
  std::shared_ptr<Buffer> allocate(std::size_t) override { return {}; }
  std::unique_ptr<Program> compile(const Graph&, const CompileOptions&, WeightCache&) override { return {}; }

 private:
  Hardware hardware_;
};

Script script_for(const Graph& graph, const Hardware& hardware) {
  std::string log;
  const Graph prepared =
      passes::prepare(graph, std::make_shared<test::BaseTypes>(), PlanningBackend(hardware), {}, log);
  return make_script(prepared, hardware, {});
}

/// Florence-2-base in f16, for one 768 x 768 image and a prompt padded to `length`.
struct BaseGraphs {
  explicit BaseGraphs(int beams = 1, int length = 640) {
    const florence2::Config config = test::base_config();
    const test::BaseTypes types;
    const florence2::Blueprint blueprint{config, types, DType::f16};
    vision = florence2::pixel_graph(blueprint, {.size = {768, 768}});
    memory = florence2::memory_graph(blueprint, {1, 577, length});
    step = florence2::step_graph(blueprint, {.memory = {1, 577, length}, .beams = beams, .capacity = 128});
  }

  std::vector<Script> scripts(const Hardware& hardware) const {
    return {script_for(vision, hardware), script_for(memory, hardware), script_for(step, hardware)};
  }

  Graph vision, memory, step;
};

std::set<PipelineKey> pipelines_of(const std::vector<Script>& scripts) {
  std::set<PipelineKey> pipelines;
  for (const Script& script : scripts) {
    for (const Dispatch& dispatch : script.dispatches) pipelines.insert(dispatch.pipeline);
  }
  return pipelines;
}

std::size_t weight_bytes_of(const std::vector<Script>& scripts) {
  std::set<std::string> keys;
  std::size_t bytes = 0;
  for (const Script& script : scripts) {
    for (const plan::Kernel& kernel : script.plan.kernels) {
      for (const plan::View* view : plan::reads_of(kernel)) {
        const plan::Storage& storage = script.plan.storages[view->storage];
        if (storage.constant && keys.insert(storage.constant->key).second) bytes += storage.bytes();
      }
    }
  }
  return bytes;
}

std::size_t checkpoint_bytes_of(const BaseGraphs& graphs) {
  std::set<std::string> names;
  std::size_t bytes = 0;
  for (const Graph& graph : {graphs.vision, graphs.memory, graphs.step}) {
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
    const Script step = script_for(BaseGraphs(beams).step, h100(GetParam()));
    // Eight for each of six layers, the embedding, the head, and two for the search.
    EXPECT_LE(step.dispatches.size(), 52) << step.plan.to_string();
    if (h100(GetParam()).relays) {
      EXPECT_LE(std::ranges::count(step.dispatches, Wait::barrier, &Dispatch::wait), 1) << "after the embedding";
    }
    EXPECT_LE(step.counts().pipelines, 14);
    EXPECT_LE(step.counts().arena_bytes, megabyte);
  }
}

TEST_P(PlanOnTier, EncodingStaysFused) {
  const std::vector<Script> scripts = BaseGraphs().scripts(h100(GetParam()));
  EXPECT_LE(scripts[0].dispatches.size() + scripts[1].dispatches.size(), 278);
  EXPECT_LE(scripts[0].counts().arena_bytes, 64 * megabyte);
  EXPECT_LE(scripts[1].counts().arena_bytes, 16 * megabyte);
  EXPECT_LE(pipelines_of(scripts).size(), 56);
}

TEST_P(PlanOnTier, EachWeightIsHeldOnce) {
  const BaseGraphs greedy;
  std::vector<Script> scripts = greedy.scripts(h100(GetParam()));
  for (Script& script : BaseGraphs(3, 704).scripts(h100(GetParam()))) scripts.push_back(std::move(script));
  const std::size_t stored = checkpoint_bytes_of(greedy);
  EXPECT_EQ(stored / megabyte, 463) << "231 million parameters";
  // Biases and gains are widened to f32, and the image's positions are summed ahead.
  EXPECT_LE(weight_bytes_of(scripts), stored + 3 * megabyte);
}

TEST_P(PlanOnTier, ALongerPromptNeedsNoNewPipeline) {
  const std::set<PipelineKey> built = pipelines_of(BaseGraphs().scripts(h100(GetParam())));
  for (const Script& script : BaseGraphs(1, 704).scripts(h100(GetParam()))) {
    for (const Dispatch& dispatch : script.dispatches) {
      EXPECT_TRUE(built.contains(dispatch.pipeline)) << dispatch.cost.name;
    }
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
    for (const PipelineKey& pipeline : pipelines_of(graphs.scripts(hardware))) {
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
  const PipelineKey pipeline = script_for(graph, h100(Tier::portable)).dispatches.at(0).pipeline;
  EXPECT_EQ(test::shared_bytes_of(pipeline), 64 * 65 * 4) << pipeline.module->name;
}

using Waits = std::vector<Wait>;
using enum Wait;

Waits waits_of(const Graph& graph, Tier tier = Tier::portable) {
  Waits waits;
  const Script script = script_for(graph, h100(tier));
  for (const Dispatch& dispatch : script.dispatches) waits.push_back(dispatch.wait);
  return waits;
}

TEST(PlanBarriers, StandOnlyBetweenAWriteAndItsReaders) {
  Graph graph;
  const Value x = graph.input("x", DType::f32, {4, 64});
  const Value left = softmax(x), right = layer_norm(x);
  graph.output("sum", left + right);
  graph.output("apart", softmax(left));
  EXPECT_EQ(waits_of(graph), (Waits{none, none, barrier, none}));
}

TEST(PlanBarriers, GuardArenaBytesThatAreReused) {
  Graph graph;
  graph.output("a", softmax(softmax(graph.input("x", DType::f32, {4, 64}))));
  graph.output("b", softmax(softmax(graph.input("y", DType::f32, {4, 64}))));
  EXPECT_EQ(script_for(graph, h100(Tier::portable)).plan.arena_bytes(), 4 * 64 * 4);
  EXPECT_EQ(waits_of(graph), (Waits{none, barrier, barrier, barrier}));
}

TEST(PlanBarriers, GuardAStateThatWasJustRead) {
  Graph graph;
  const Value state = graph.state("s", DType::f32, {4, 64});
  graph.output("y", softmax(state));
  graph.update(state, graph.input("x", DType::f32, {4, 64}));
  EXPECT_EQ(waits_of(graph), (Waits{none, barrier}));
}

#ifdef PUMICE_COOPERATIVE_SHADERS

TEST(PlanRelays, JoinOnlyKernelsThatCanWait) {
  Graph graph;
  const Value w = graph.input("w", DType::f32, {64, 64});
  const Value twice = linear(linear(graph.input("x", DType::f32, {1, 64}), w), w);
  graph.output("y", linear(linear(softmax(twice), w), w));
  EXPECT_EQ(waits_of(graph, Tier::khr), (Waits{none, relay, barrier, barrier, relay}));
  EXPECT_EQ(waits_of(graph, Tier::portable), (Waits{none, barrier, barrier, barrier, barrier}));
}

TEST(PlanRelays, BreakWhereAnEarlyLoadWouldBeStale) {
  Graph graph;
  const Value x = graph.input("x", DType::f32, {8, 64}), w = graph.input("w", DType::f32, {64, 64});
  const Value computed_weights = linear(x, w);
  graph.output("y", linear(linear(computed_weights, w), computed_weights));
  EXPECT_EQ(waits_of(graph, Tier::khr), (Waits{none, relay, barrier}));
}

TEST(PlanRelays, LetAttentionWaitForItsQueryButNotItsKeys) {
  for (const bool computes_keys : {false, true}) {
    Graph graph;
    const Value given = graph.input("given", DType::f32, {1, 1, 4, 64});
    const Value computed = linear(given, graph.input("w", DType::f32, {64, 64}));
    graph.output("y", computes_keys ? attention(given, computed, given) : attention(computed, given, given));
    EXPECT_EQ(waits_of(graph, Tier::khr), (Waits{none, computes_keys ? barrier : relay}));
  }
}

TEST(PlanRelays, BreakBeforeAStateThatWasJustUpdatedIsRead) {
  Graph graph;
  const Value logits = graph.input("logits", DType::f32, {1, 100});
  const Value rules = graph.input("first_rules", DType::i32, {ops::search_rule_count});
  const ops::SearchState search = text::declare_search(graph, 1, 1, 16);
  const ops::SearchState first = ops::search_step(logits, rules, search, 1);
  graph.output("y", ops::search_step(logits, rules, first, 1).log);
  const Waits waits = waits_of(graph, Tier::khr);
  EXPECT_EQ(Waits(std::ranges::find(waits, relay), waits.end()), (Waits{relay, barrier, relay, barrier}));
}

TEST(PlanRelays, DoNotFollowKernelsThatRunSideBySide) {
  Graph graph;
  const Value w = graph.input("w", DType::f32, {64, 64});
  const Value left = linear(graph.input("x", DType::f32, {1, 64}), w);
  graph.output("right", linear(graph.input("z", DType::f32, {1, 64}), w));
  graph.output("y", linear(left, w));
  EXPECT_EQ(waits_of(graph, Tier::khr), (Waits{none, none, barrier}));
}

#endif

TEST(PlanLimits, WorkgroupsBeyondOneAxisFoldIntoRows) {
  constexpr std::int64_t rows = 200'001;
  Graph graph;
  // Rows this long take a workgroup each.
  graph.output("y", softmax(graph.input("x", DType::f16, {rows, 4096})));
  const Dispatch dispatch = script_for(graph, h100(Tier::portable)).dispatches.at(0);
  EXPECT_EQ(dispatch.groups_y, 4);
  EXPECT_EQ(dispatch.groups_x, 50'001);
}

}  // namespace
}  // namespace pumice::vulkan
