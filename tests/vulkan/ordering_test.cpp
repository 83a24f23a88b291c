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
  EXPECT_EQ(waits_of(graph, Tier::khr), (Waits{none, counter, barrier, barrier, counter}));
  EXPECT_EQ(waits_of(graph, Tier::portable), (Waits{none, barrier, barrier, barrier, barrier}));
}

TEST(PlanRelays, BreakWhereAnEarlyLoadWouldBeStale) {
  Graph graph;
  const Value x = graph.input("x", DType::f32, {8, 64}), w = graph.input("w", DType::f32, {64, 64});
  const Value computed_weights = linear(x, w);
  graph.output("y", linear(linear(computed_weights, w), computed_weights));
  EXPECT_EQ(waits_of(graph, Tier::khr), (Waits{none, counter, barrier}));
}

TEST(PlanRelays, LetAttentionWaitForItsQueryButNotItsKeys) {
  for (const bool computes_keys : {false, true}) {
    Graph graph;
    const Value given = graph.input("given", DType::f32, {1, 1, 4, 64});
    const Value computed = linear(given, graph.input("w", DType::f32, {64, 64}));
    graph.output("y", computes_keys ? attention(given, computed, given) : attention(computed, given, given));
    EXPECT_EQ(waits_of(graph, Tier::khr), (Waits{none, computes_keys ? barrier : counter}));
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
  EXPECT_EQ(Waits(std::ranges::find(waits, counter), waits.end()), (Waits{counter, barrier, counter, barrier}));
}

TEST(PlanRelays, DoNotFollowKernelsThatRunSideBySide) {
  Graph graph;
  const Value w = graph.input("w", DType::f32, {64, 64});
  const Value left = linear(graph.input("x", DType::f32, {1, 64}), w);
  graph.output("right", linear(graph.input("z", DType::f32, {1, 64}), w));
  graph.output("y", linear(left, w));
  EXPECT_EQ(waits_of(graph, Tier::khr), (Waits{none, none, barrier}));
}

/// A chain of `layers` products on one row, each of which has `finish` applied.
Graph chain_of(DType dtype, int layers, const std::function<Value(const Value& y, const Value& x)>& finish) {
  Graph graph;
  const Value w = graph.input("w", dtype, {64, 64});
  Value x = graph.input("x", dtype, {1, 64});
  for (int layer = 0; layer < layers; ++layer) x = finish(linear(x, w), x);
  graph.output("y", x);
  return graph;
}

Value unchanged(const Value& y, const Value& /*x*/) { return y; }

TEST(PlanRelays, PollHalvesOnceTheyAreMarkedAsUnwritten) {
  const Graph graph = chain_of(DType::f16, 4, [](const Value& y, const Value& x) { return y + x; });
  // The second product adds what it multiplies, so it has no other operand to wait for.
  EXPECT_EQ(waits_of(graph, Tier::khr), (Waits{none, barrier, operands, operands, operands}));
  const DispatchList list = dispatch_list_for(graph, h100(Tier::khr));
  EXPECT_EQ(list.dispatches[0].cost.name, "fill 192") << "three rows, each in 256 bytes of its own";
}

TEST(PlanRelays, PollNeitherFloatsNorShortChains) {
  EXPECT_EQ(waits_of(chain_of(DType::f32, 4, unchanged), Tier::khr), (Waits{none, counter, counter, counter}));
  EXPECT_EQ(waits_of(chain_of(DType::f16, 3, unchanged), Tier::khr), (Waits{none, counter, counter}));
}

TEST(PlanRelays, DoNotPollWhatCouldHoldTheMarkByChance) {
  Graph graph = chain_of(DType::f16, 4, unchanged);
  const Value w = graph.inputs()[0].value, last = graph.outputs()[0].value;
  const Value gate = softmax(last), second = linear(linear(gate, w), w);
  graph.output("z", linear(linear(second, w) + gate, w) + graph.input("given", DType::f16, {1, 64}));
  const Waits waits = waits_of(graph, Tier::khr);
  // The softmax is no part of a relay, and the input comes from outside.
  EXPECT_EQ(Waits(waits.end() - 4, waits.end()), (Waits{barrier, operands, counter, counter}));
}

TEST(PlanRelays, WaitOnTheCounterToOverwriteWhatOthersRead) {
  Graph graph;
  const Value w = graph.input("w", DType::f16, {64, 64}), state = graph.state("s", DType::f16, {1, 64});
  graph.update(state, linear(linear(linear(linear(linear(state, w), w), w), w), w));
  EXPECT_EQ(waits_of(graph, Tier::khr), (Waits{none, barrier, operands, operands, operands, counter}));
}

#endif

}  // namespace
}  // namespace pumice::vulkan
