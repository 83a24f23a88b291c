// Where a plan has barriers and relays. Software drivers run one dispatch at a time, so only these tests would see a
// wait that is missing.

#include <gtest/gtest.h>
#include <pumice/pumice.h>

#include <algorithm>

#include "ops/decoding.h"
#include "vulkan/planning.h"

namespace pumice::vulkan {
namespace {

using Waits = std::vector<Wait>;
using enum Wait;

Waits waits_of(const Graph& graph, Tier tier = Tier::portable) {
  Waits waits;
  const DispatchList list = dispatch_list_for(graph, h100(tier));
  for (const Dispatch& dispatch : list.dispatches) waits.push_back(dispatch.wait);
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
  EXPECT_EQ(dispatch_list_for(graph, h100(Tier::portable)).plan.arena_bytes(), 4 * 64 * 4);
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
  const auto input = [&](const char* name, DType dtype, const Shape& shape) { return graph.input(name, dtype, shape); };
  const auto integers = [&](const char* name, const Shape& shape) { return input(name, DType::i32, shape); };
  const ops::SearchState state = {integers("tokens", {1, 16}),
                                  integers("ancestors", {1, 16}),
                                  input("scores", DType::f32, {1}),
                                  integers("position", {1}),
                                  integers("last", {1}),
                                  integers("key_lengths", {1}),
                                  input("log", DType::f32, {1, 16, 1, ops::log_field_count})};
  const ops::SearchPolicy policy = {input("rules", DType::f32, {1, ops::search_rule_count}),
                                    integers("forced", {1, 16}), input("suppressed", DType::u8, {1, 100}),
                                    integers("bad_words", {1, 1, 2})};
  graph.output("y", ops::select_tokens(logits, ops::select_tokens(logits, state, policy), policy).log);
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

}  // namespace
}  // namespace pumice::vulkan
