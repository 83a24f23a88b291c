#include <gtest/gtest.h>
#include <pumice/pumice.h>

#include <algorithm>
#include <map>
#include <random>

#include "backends/cpu/program.h"
#include "passes/plan/make_plan.h"
#include "plan/kernels/conv.h"

namespace pumice {
namespace {

using plan::View;

/// The element that each entry of a view reaches, in row-major order.
Shape addresses_of(const View& view) {
  Shape addresses{view.offset};
  for (const plan::Axis& axis : view.axes) {
    for (const plan::Dim& dim : axis) {
      Shape longer;
      for (const std::int64_t address : addresses) {
        for (std::int64_t i = 0; i < dim.size; ++i) longer.push_back(address + i * dim.stride);
      }
      addresses = std::move(longer);
    }
  }
  return addresses;
}

/// All 48 entries of a storage in some order, on two axes that are often nested.
View shuffled_view(std::mt19937& random, std::int64_t rows) {
  const Shape shapes[] = {{2, 4, 6}, {4, 2, 6}, {2, 2, 12}, {3, 4, 4}, {8, 3, 2}, {1, 6, 8}};
  const Shape orders[] = {{0, 1, 2}, {0, 1, 2}, {1, 0, 2}, {2, 0, 1}, {0, 2, 1}};
  const Shape& shape = shapes[random() % 6];
  const View turned = plan::transposed(plan::dense_view(0, DType::f32, shape), orders[random() % 5]);
  const std::optional<View> view = plan::reshaped(turned, {rows, 48 / rows});
  if (!view) return plan::dense_view(0, DType::f32, {rows, 48 / rows});
  EXPECT_EQ(addresses_of(*view), addresses_of(turned));
  return *view;
}

TEST(NestedViews, SliceAndRemapAsTheirAddressesDo) {
  std::mt19937 random(1);
  int remaps = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    const View from = shuffled_view(random, 4), to = shuffled_view(random, 4), whole = shuffled_view(random, 2);
    const std::int64_t step = 1 + random() % 3, start = random() % 8, count = 1 + random() % ((23 - start) / step + 1);
    View view = whole;
    if (const std::optional<View> part = plan::sliced(whole, 1, start, count, step)) {
      const Shape all = addresses_of(whole), some = addresses_of(*part);
      for (int i = 0; i < 2 * count; ++i) ASSERT_EQ(some.at(i), all[i / count * 24 + start + i % count * step]);
      view = *part;
    }
    const std::optional<View> moved = plan::remapped(view, from, to);
    if (!moved) continue;
    const Shape old_places = addresses_of(from), new_places = addresses_of(to);
    Shape expected = addresses_of(view);
    for (std::int64_t& address : expected) {
      address = new_places[std::ranges::find(old_places, address) - old_places.begin()];
    }
    ASSERT_EQ(addresses_of(*moved), expected) << "trial " << trial;
    ++remaps;
  }
  EXPECT_GT(remaps, 300);
}

class PlanPasses : public testing::Test {
 protected:
  Value input(const Shape& shape) { return graph.input("x" + std::to_string(graph.value_count()), DType::f32, shape); }
  Value weight(const Shape& shape) { return graph.constant(Tensor(DType::f32, shape)); }

  plan::Plan planned(const Value& result, bool optimize = true) {
    if (graph.outputs().empty()) graph.output("y", result);
    const Executable executable = compile(graph, Device::open("cpu", {.threads = 1}));
    return passes::make_plan(executable.graph(), target, {.optimize = optimize});
  }

  std::string kernels(const Value& result, bool optimize = true) { return planned(result, optimize).to_string(); }

  Graph graph;
  plan::Target target{.lowering_of = cpu::lowering_of, .accepts = [](const plan::Kernel&) { return true; }};
};

TEST_F(PlanPasses, AnEpilogueTakesScaleBiasActivationResidualAndCast) {
  const Value product = matmul(input({4, 8}), weight({8, 6}));
  const Value y = cast(gelu(product * 0.5 + weight({6})) + input({4, 6}), DType::f16);
  EXPECT_EQ(kernels(y), "matmul 4x6x8 +scale +bias +activation +residual\n");
  EXPECT_EQ(planned(y).arena_bytes(), 0);
  EXPECT_EQ(planned(y, false).kernels.size(), 7);
}

TEST_F(PlanPasses, AnEpilogueKeepsItsOrder) {
  EXPECT_EQ(kernels(relu(matmul(input({4, 8}), weight({8, 6}))) * 2), "matmul 4x6x8 +activation\nelementwise(1) 24\n");
}

TEST_F(PlanPasses, AHardSwishIsOneActivationWhereTheTargetHasIt) {
  const Value x = matmul(input({4, 8}), weight({8, 6}));
  const Value y = clamp(x * (1.0 / 6) + 0.5, 0, 1) * x;
  EXPECT_EQ(kernels(y), "matmul 4x6x8 +activation\n");
  target.lowering_of = plan::Target().lowering_of;
  EXPECT_EQ(kernels(y), "matmul 4x6x8\nelementwise(5) 24\n");
}

TEST_F(PlanPasses, NoKernelOverwritesItsOwnOperand) {
  const Value state = graph.state("h", DType::f32, {4, 4}), gain = graph.state("gain", DType::f32, {4});
  const Value normalised = layer_norm(input({1, 4}), gain, weight({4}));
  graph.update(state, matmul(state, weight({4, 4})));
  graph.update(gain, reshape(matmul(normalised, weight({4, 4})), {4}));
  for (const plan::Kernel& kernel : planned(input({1})).kernels) {
    for (const View* written : kernel.writes()) {
      for (const View* read : kernel.reads()) EXPECT_NE(read->storage, written->storage);
    }
  }
}

TEST_F(PlanPasses, ElementwiseDiamondsAndGathersAreOneKernel) {
  const Value rows = gather(input({9, 4}), graph.input("ids", DType::i32, {3}));
  EXPECT_EQ(kernels(exp(rows) * tanh(rows) + 1), "elementwise(5) 3x4\n");
}

TEST_F(PlanPasses, LongChainsAreCutToFitAProgram) {
  Value y = input({4});
  for (int i = 0; i < 40; ++i) y = sin(y);
  EXPECT_EQ(kernels(y), "elementwise(17) 4\nelementwise(23) 4\n");
}

TEST_F(PlanPasses, ProducersStoreStraightIntoAConcatenation) {
  const Value left = softmax(input({4, 6})), right = layer_norm(input({4, 2}));
  EXPECT_EQ(kernels(concat({left, right}, 1)), "softmax 4x6\nlayer_norm 4x2\n");
}

TEST_F(PlanPasses, ADepthwiseConvolutionGetsItsInputChannelsLast) {
  const Value wide = conv2d(input({1, 4, 5, 5}), weight({16, 4, 1, 1}));
  const plan::Plan plan = planned(sum(conv2d(wide, weight({16, 1, 3, 3}), {.groups = 16})));
  EXPECT_TRUE(plan.kernels[0].as<plan::Conv>() != nullptr);
  EXPECT_EQ(plan.kernels[1].as<plan::Conv>()->x.stride(1), 1);
}

TEST_F(PlanPasses, AWantedChannelsLastOrderLastsThroughAPaddedPool) {
  target.wants_channels_last = [](const Node& conv) { return conv.input(0).dim(1) == 3; };
  const Value pooled = max_pool2d(conv2d(input({1, 3, 8, 8}), weight({16, 3, 1, 1})), 3, {.stride = 2, .padding = 1});
  std::vector<bool> reads_channels_last;
  for (const plan::Kernel& kernel : planned(conv2d(pooled, weight({4, 16, 3, 3}))).kernels) {
    if (const auto* conv = kernel.as<plan::Conv>()) reads_channels_last.push_back(conv->x.stride(1) == 1);
  }
  EXPECT_EQ(reads_channels_last, (std::vector{false, true}));
}

TEST_F(PlanPasses, AWindowPartitionIsStridesOfAttention) {
  const Value windows = reshape(transpose(reshape(input({6, 6, 8}), {2, 3, 2, 3, 8}), 1, 2), {4, 1, 9, 8});
  const Value grid = transpose(reshape(attention(windows, windows, windows), {2, 2, 3, 3, 8}), 1, 2);
  EXPECT_EQ(kernels(reshape(grid, {6, 6, 8})), "attention 4x1x9x8 over 9\n");
  target.accepts = [](const plan::Kernel&) { return false; };
  EXPECT_GT(planned(grid).kernels.size(), 1);
}

TEST_F(PlanPasses, ANormJoinsTheMatmulAfterItWhereTheTargetAccepts) {
  const Value normalised = layer_norm(input({2, 8}));
  const Value y = matmul(normalised, weight({8, 8})) + input({2, 8});
  EXPECT_EQ(kernels(y), "norm + matmul 2x8x8 +residual\n");
  target.accepts = [](const plan::Kernel&) { return false; };
  EXPECT_EQ(kernels(y), "layer_norm 2x8\nmatmul 2x8x8 +residual\n");
}

TEST_F(PlanPasses, ANormJoinsTheChannelsLastConvolutionBeforeIt) {
  const Value x = transpose(input({1, 5, 5, 8}), {0, 3, 1, 2});
  const Value y = conv2d(x, weight({8, 1, 3, 3}), {.padding = 1, .groups = 8}) + x;
  EXPECT_EQ(kernels(layer_norm(transpose(y, {0, 2, 3, 1}))), "conv 1x8x5x5 by 3x3x1x8 +residual +norm\n");
}

TEST_F(PlanPasses, AChosenConvolutionIsAMatmulOverItsInput) {
  target.conv_as_matmul = [](const Node&) { return true; };
  const Value y = conv1d(transpose(input({1, 10, 4}), 1, 2), weight({6, 4, 3}));
  EXPECT_EQ(kernels(transpose(y, 1, 2)), "matmul 8x6x12\n");
}

TEST_F(PlanPasses, AChainNeedsRoomForTwoLinks) {
  Value y = input({16, 64});
  for (int i = 0; i < 10; ++i) y = softmax(y);
  EXPECT_EQ(planned(y).arena_bytes(), 2 * 16 * 64 * 4);
  target.max_block_bytes = 5000;
  EXPECT_EQ(planned(y).block_bytes, (std::vector<std::size_t>{4096, 4096}));
  target.max_block_bytes = 4000;
  EXPECT_THROW(planned(y), Error);
}

TEST_F(PlanPasses, LiveStoragesNeverOverlap) {
  std::mt19937 random(2);
  std::vector<Value> values{input({1, 100})};
  for (int i = 0; i < 200; ++i) {
    const Value joined = concat({values.back(), values[random() % values.size()]}, 1);
    values.push_back(softmax(crop(joined, 1, 0, std::min<std::int64_t>(joined.dim(1), 1 + random() % 900))));
  }
  target.max_block_bytes = 1 << 15;
  const plan::Plan plan = planned(values.back());

  std::map<int, std::pair<int, int>> lives;
  for (int i = 0; i < std::ssize(plan.kernels); ++i) {
    for (const auto& views : {plan.kernels[i].reads(), plan.kernels[i].writes()}) {
      for (const View* view : views) {
        if (plan.storages[view->storage].kind != plan::Storage::Kind::temporary) continue;
        lives.try_emplace(view->storage, i, i).first->second.second = i;
      }
    }
  }
  std::size_t total = 0;
  for (const auto& [id, life] : lives) {
    const plan::Storage& a = plan.storages[id];
    total += a.bytes();
    ASSERT_EQ(a.offset % plan::arena_alignment, 0);
    ASSERT_LE(a.offset + a.bytes(), plan.block_bytes.at(a.block));
    for (const auto& [other_id, other] : lives) {
      const plan::Storage& b = plan.storages[other_id];
      if (other_id <= id || other.first > life.second || life.first > other.second || a.block != b.block) continue;
      ASSERT_TRUE(a.offset + a.bytes() <= b.offset || b.offset + b.bytes() <= a.offset) << id << " and " << other_id;
    }
  }
  EXPECT_LT(plan.arena_bytes(), total / 2);
}

TEST_F(PlanPasses, ConstantsOfOneKeyHaveOneSize) {
  // One strided row, packed with and without padding, as two graphs that share their parameters might ask.
  const Value column = crop(weight({5, 2}), 1, 0, 1);
  const Value y = matmul(input({3, 5}), column);
  std::map<std::string, std::int64_t> sizes;
  for (const int multiple : {1, 8}) {
    target.matmul_row_multiple = multiple;
    for (const plan::Storage& storage : planned(y).storages) {
      if (!storage.constant) continue;
      EXPECT_EQ(sizes.try_emplace(storage.constant->key, storage.elements).first->second, storage.elements);
    }
  }
  EXPECT_EQ(sizes.size(), 3);
}

}  // namespace
}  // namespace pumice
