// Sizes that cross the CPU kernels' blocks, and the layouts that choose among their forms.

#include <iostream>

#include "backends/cpu/simd/features.h"
#include "cpu/targets.h"
#include "ops/decoding.h"

namespace pumice::cpu {
namespace {

using Ints = std::vector<std::int32_t>;

Value channels_last(NoiseGraph& g, const Shape& nhwc, DType dtype = DType::f32) {
  return transpose(g.input(nhwc, dtype), {0, 3, 1, 2});
}

TEST(CpuTargets, EachThatTheProcessorHasIsForced) {
  const auto is_listed = [](const std::string& name) {
    return std::ranges::any_of(supported_simd(), [&](const Simd& simd) { return simd.name == name; });
  };
#if defined(__x86_64__)
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool avx512 = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
  const std::vector<std::pair<std::string, bool>> targets = {{"AVX-512 VNNI", __builtin_cpu_supports("avx512vnni")},
                                                             {"AVX-512", avx512},
                                                             {"AVX2 VNNI", has_avx_vnni()},
                                                             {"AVX2", avx2}};
#else
  const std::vector<std::pair<std::string, bool>> targets = {{"NEON dot product", has_neon_dot_product()},
                                                             {"NEON", true}};
#endif
  for (const auto& [name, present] : targets) {
    EXPECT_EQ(is_listed(name), present) << name;
    std::cout << name << (present ? ": tested\n" : ": not tested, because this processor lacks it\n");
  }
  EXPECT_NE(Device::open("cpu").info().description.find(supported_simd()[0].name), std::string::npos);
}

TEST(CpuMatmul, EveryTileShape) {
  NoiseGraph g;
  for (Index rows = 1; rows <= 8; ++rows) {
    for (const Index columns : {1, 17, 33, 50, 131}) {
      g.output(linear(g.input({rows, 19}), g.weight({columns, 19}), g.weight({columns})));
      g.output(matmul(g.input({rows, 7}), g.input({7, columns})));
    }
  }
  expect_right_on_every_target(g);
}

TEST(CpuMatmul, OneRowTakesTwoPanelsAtATime) {
  NoiseGraph g;
  for (const Index columns : {24, 25, 112, 113, 128, 129, 250}) {
    g.output(linear(g.input({1, 19}), g.weight({columns, 19}, DType::f32)));
  }
  expect_right_on_every_target(g);
}

TEST(CpuMatmul, BlocksOfRowsColumnsAndDepth) {
  NoiseGraph g;
  g.output(gelu(linear(g.input({601, 21}), g.weight({70, 21}), g.weight({70}))) + g.input({601, 70}));
  g.output(linear(g.input({27, 530}), g.weight({275, 530})) + g.input({27, 275}));
  g.output(linear(g.input({13, 1030}), g.weight({40, 1030})));
  g.output(relu(linear(g.input({31, 600}), g.weight({35, 600}, DType::f32))));
  g.output(linear(g.input({2, 8300}), g.weight({20, 8300}, DType::bf16)));
  g.output(linear(g.input({3, 96}), g.weight({1100, 96})));
  g.output(matmul(g.input({2, 3, 9, 20}), g.input({3, 20, 37})));
  g.output(matmul(g.input({2, 1, 9, 20}), g.weight({2, 3, 20, 37})) * 0.25);
  expect_right_on_every_target(g);
}

TEST(CpuMatmul, RowsDoNotDependOnEachOther) {
  const Tensor x = NoiseGraph().noise({40, 700}), w = NoiseGraph().noise({150, 700}, DType::f16, 0.04F);
  NoiseGraph g;
  for (const Index rows : {40, 9, 3, 1}) {
    g.output(gelu(linear(g.input(Tensor::wrap({DType::f32, {rows, 700}}, x.data())), g.weight(w))));
  }
  for (const Simd& simd : supported_simd()) {
    for (const Precision precision : {Precision::f32, Precision::int8}) {
      const NamedTensors results = g.run(open_target(simd), {.precision = precision});
      for (const auto& [name, result] : results) {
        EXPECT_TRUE(same_bits(result, Tensor::wrap(result.type(), results.at("output0").data()))) << simd.name << name;
      }
    }
  }
}

TEST(CpuConv, OverCells) {
  NoiseGraph g;
  g.output(conv2d(channels_last(g, {2, 9, 11, 60}), g.weight({64, 60, 3, 3}), g.weight({64}), {2, 1}));
  g.output(relu(conv2d(channels_last(g, {1, 20, 20, 3}), g.weight({64, 3, 7, 7}), {4, 3})));
  g.output(conv2d(channels_last(g, {1, 7, 6, 10}), g.weight({128, 5, 2, 3}), {1, {0, 4, 3, 1}, {2, 3}, 2}));
  // Pointwise: read in place, and then with cells that are not evenly spaced.
  const Value deep = channels_last(g, {2, 3, 5, 1100});
  g.output(conv2d(deep, g.weight({128, 550, 1, 1}), {.groups = 2}));
  for (const int axis : {2, 3}) g.output(conv2d(crop(deep, axis, 1, 2), g.weight({64, 1100, 1, 1})));
  g.output(conv2d(g.input({1, 8, 3, 3}), g.weight({64, 8, 3, 3}), {.padding = 1}) + g.input({1, 64, 3, 3}));
  expect_right_on_every_target(g);
}

TEST(CpuConv, OverPlanes) {
  NoiseGraph g;
  g.output(elu(conv1d(g.input({2, 2, 1300}), g.weight({9, 2, 9}), g.weight({9}), {.padding = 4})));
  g.output(conv1d(g.input({1, 12, 250}), g.weight({101, 12, 2}), {.padding = {0, 1}}) + g.input({1, 101, 250}));
  g.output(conv1d(g.input({1, 4, 700}), g.weight({6, 2, 5}), {3, 7, 2, 2}));
  g.output(conv1d(g.input({1, 3, 500}), g.weight({2, 3, 3}), {.padding = 300, .dilation = 100}));
  g.output(conv2d(g.input({1, 3, 9, 250}), g.weight({7, 3, 7, 7}), {4, 3}));
  g.output(conv2d(channels_last(g, {1, 3, 190, 5}), g.weight({3, 5, 3, 3}), {.padding = 1}));
  g.output(conv_transpose1d(g.input({2, 10, 300}), g.weight({10, 5, 4}), g.weight({5}), {2, 1}));
  g.output(conv_transpose1d(g.input({1, 6, 130}), g.weight({6, 25, 16}), {8, 4}));
  expect_right_on_every_target(g);
}

TEST(CpuConv, FromPlanesToCells) {
  NoiseGraph g;
  const Value stem = relu(conv2d(g.input({2, 3, 10, 250}), g.weight({101, 3, 3, 3}), g.weight({101}), {2, 1}));
  const Value pooled = max_pool2d(stem, 3, {.stride = 2, .padding = 1});
  g.output(conv2d(pooled, g.weight({16, 101, 3, 3}), {.padding = 1}));
  g.output(conv2d(g.input({1, 34, 5, 6}), g.weight({32, 17, 3, 3}), {.groups = 2}) + g.input({1, 32, 3, 4}));
  g.output(conv_transpose2d(g.input({1, 16, 4, 5}), g.weight({16, 17, 4, 4}), g.weight({17}), {2, 1}));
  expect_right_on_every_target(g);
}

TEST(CpuConv, WinogradTiles) {
  NoiseGraph g;
  // Odd sizes, two images, and channels that end within a vector, a block of depths and a task.
  const Value x = channels_last(g, {2, 7, 9, 33});
  g.output(relu(conv2d(x, g.weight({33, 33, 3, 3}), g.weight({33}), {.padding = 1}) + x));
  g.output(conv2d(channels_last(g, {1, 8, 8, 131}), g.weight({70, 131, 3, 3}, DType::f32), {.padding = {0, 2, 1, 0}}));
  g.output(conv2d(g.input({1, 32, 12, 17}), g.weight({32, 32, 3, 3}), {1, {2, 3}, {2, 3}}) + g.input({1, 32, 12, 17}));
  expect_right_on_every_target(g);
  NoiseGraph halves;
  halves.output(conv2d(channels_last(halves, {1, 8, 8, 32}), halves.weight({32, 32, 3, 3}), {.padding = 1}));
  EXPECT_LT(relative_error(halves.run(Device::open("cpu"), {.precision = Precision::f16}).at("output0"),
                           halves.run(Device::open("reference")).at("output0")),
            1e-3);
}

TEST(CpuConv, TapsInThePaddingAreSkipped) {
  NoiseGraph g;
  const Value x = channels_last(g, {1, 5, 14, 130});
  for (const Index rate : {4, 9, 20}) g.output(conv2d(x, g.weight({17, 130, 3, 3}), g.weight({17}), {1, rate, rate}));
  g.output(conv2d(crop(x, 2, 0, 1), g.weight({16, 130, 2, 2}), g.weight({16}), {1, 3, 2}));
  expect_right_on_every_target(g);
}

TEST(CpuConv, ABatchNormGoesIntoTheFilters) {
  NoiseGraph g;
  const auto norm = [&](const Value& x) {
    return batch_norm(x, g.weight({20}), exp(g.weight({20})), g.weight({20}), g.weight({20}));
  };
  const Value x = relu(norm(conv2d(channels_last(g, {2, 5, 6, 16}), g.weight({20, 16, 1, 1}))));
  g.output(norm(conv2d(x, g.weight({20, 1, 3, 3}), g.weight({20}), {.groups = 20})));
  const std::string plan = g.compile_for(Device::open("cpu")).plan();
  EXPECT_EQ(plan.find("elementwise(3)"), std::string::npos) << plan;
  // These stay apart: a factor for each column, and a result that has another reader.
  const Value shared = conv2d(x, g.weight({20, 20, 1, 1}));
  g.output(norm(shared) + shared);
  g.output(conv2d(x, g.weight({6, 20, 1, 1})) * g.weight({6}));
  expect_right_on_every_target(g);
}

TEST(CpuConv, AnActivationBeforeADepthwiseOneIsKept) {
  NoiseGraph g;
  const auto depthwise = [&](const Value& x) { return conv2d(x, g.weight({16, 1, 3, 3}), {.groups = 16}); };
  g.output(depthwise(relu(channels_last(g, {1, 5, 5, 16}))));
  g.output(depthwise(transpose(leaky_relu(g.input({1, 5, 5, 16}), 0.1), {0, 3, 1, 2})));
  expect_right_on_every_target(g);
}

TEST(CpuPool, PatchesInEitherLayout) {
  NoiseGraph g;
  for (const Value& x :
       {channels_last(g, {2, 4, 35, 261}), g.input({2, 19, 4, 531}), g.input({1, 1, 5, 9}, DType::f16)}) {
    g.output(max_pool2d(x, 3, {.stride = 2, .padding = 1}));
    g.output(max_pool2d(x, {2, 4}, {.stride = 1, .dilation = 2}));
  }
  expect_right_on_every_target(g);
}

TEST(CpuElementwise, RampsRoundAsTheirStepsDo) {
  NoiseGraph g;
  Tensor values = g.noise({1100}, DType::f32, 3);
  std::ranges::copy(std::array{-0.0F, 0.0F, INFINITY, -INFINITY, NAN}, values.mutable_values<float>().begin());
  const Value x = g.input(values), y = g.input({1100}), shared = y * 0.3;
  for (const Value& result :
       {x * clamp(x * (1.0 / 6) + 0.5, 0, 1), clamp(x + 3, 0, 6) * y / 6, (x + 0.1) * 0.7 * 3,
        minimum(maximum(x, 2), 1), maximum(minimum(x, 1), 2), 5 * x, maximum(x, 0), (shared + 0.3) * shared,
        (x * 2) * (y + 2), minimum(x, NAN), x * clamp(x * 0.2 + 0.5, 0, 1), y * clamp(x * (1.0 / 6) + 0.5, 0, 1)}) {
    g.output(result);
  }
  const NamedTensors expected = g.run(Device::open("reference"));
  for (const Simd& simd : supported_simd()) {
    for (const auto& [name, tensor] : g.run(open_target(simd))) {
      const auto is_same = [](float a, float b) { return a == b || (std::isnan(a) && std::isnan(b)); };
      EXPECT_TRUE(std::ranges::equal(tensor.values<float>(), expected.at(name).values<float>(), is_same))
          << simd.name << name;
    }
  }
}

TEST(CpuConv, DepthwiseWithResidualAndNorm) {
  NoiseGraph g;
  for (const Shape& shape : {Shape{2, 5, 7, 37}, Shape{1, 3, 300, 16}, Shape{1, 1, 1, 8}}) {
    const Index channels = shape[3];
    const Value x = channels_last(g, shape);
    const Value sum = x + conv2d(x, g.weight({channels, 1, 3, 3}), g.weight({channels}), {1, 1, 1, channels});
    g.output(layer_norm(transpose(sum, {0, 2, 3, 1}), g.weight({channels}), g.weight({channels})));
    g.output(conv2d(x, g.weight({channels, 1, 2, 5}), {2, {2, 6}, 2, channels}));
  }
  expect_right_on_every_target(g);
}

TEST(CpuConv, DepthwiseWindowsSlide) {
  NoiseGraph g;
  // Channels that end within a vector, and lines that end within a group of cells, a stage and a task.
  for (const Shape& shape : {Shape{2, 6, 7, 37}, Shape{1, 2, 16, 301}, Shape{1, 2, 530, 16}}) {
    const Index channels = shape[3];
    const Value x = channels_last(g, shape);
    for (const Index taps : {3, 5}) {
      for (const Index stride : {1, 2}) {
        g.output(conv2d(x, g.weight({channels, 1, taps, taps}), g.weight({channels}), {stride, taps / 2, 1, channels}));
      }
    }
  }
  // Uneven padding that hides whole windows, dilated rows, and cells with gaps between them.
  const Value x = crop(channels_last(g, {1, 5, 9, 24}), 1, 3, 19);
  g.output(conv2d(x, g.weight({19, 1, 2, 5}), {{3, 1}, {4, 20, 7, 1}, {2, 1}, 19}));
  g.output(conv2d(x, g.weight({19, 1, 1, 3}), {{1, 2}, {0, 0, 0, 30}, 1, 19}));
  expect_right_on_every_target(g);
}

TEST(CpuConv, StripsPassTheEndsOfLines) {
  NoiseGraph g;
  const auto pointwise = [&] { return conv2d(channels_last(g, {2, 5, 7, 12}), g.weight({20, 12, 1, 1})); };
  const auto as_cells = [](const Value& y) { return transpose(y, {0, 2, 3, 1}); };
  g.output(as_cells(pointwise() + channels_last(g, {2, 5, 7, 20})));
  // In these a residual or a result has gaps between its lines or images.
  g.output(as_cells(pointwise() + crop(channels_last(g, {2, 5, 9, 20}), 3, 1, 7)));
  g.output(as_cells(pointwise() + g.input({1, 20, 1, 7})));
  for (const int axis : {1, 2}) g.output(concat({as_cells(pointwise()), as_cells(pointwise())}, axis));
  expect_right_on_every_target(g);
}

TEST(CpuConv, HardSwishIsAnEpilogue) {
  NoiseGraph g;
  const auto hard_swish = [](const Value& x) { return x * clamp(x * (1.0 / 6) + 0.5, 0, 1); };
  Value y = hard_swish(conv2d(g.input({1, 3, 9, 250}) * 9, g.weight({16, 3, 3, 3}), g.weight({16}), {2, 1}));
  y = hard_swish(conv2d(y, g.weight({16, 1, 3, 3}), {.padding = 1, .groups = 16})) + y;
  g.output(hard_swish(conv2d(y, g.weight({21, 16, 1, 1}), g.weight({21}))));
  g.output(hard_swish(linear(g.input({1, 40}) * 9, g.weight({300, 40}, DType::f32))));
  const std::string plan = g.compile_for(Device::open("cpu")).plan();
  EXPECT_EQ(plan.find("elementwise(5)"), std::string::npos) << plan;
  expect_right_on_every_target(g);
}

TEST(CpuAttention, LongSequences) {
  NoiseGraph g;
  const Value lengths = g.input(Tensor({2}, Ints{150, 73}));
  const Value q = g.input({2, 1, 135, 8}), k = g.input({2, 1, 150, 8}), v = g.input({2, 1, 150, 13});
  g.output(attention(q, k, v, {.key_lengths = lengths}));
  g.output(attention(q, k, v, {.scale = -0.3, .causal = true, .key_lengths = lengths}));
  g.output(attention(crop(q, 2, 5, 3), k, v, {.key_lengths = lengths}));
  g.output(attention(crop(q, 2, 0, 5), k, v, {.causal = true}));
  expect_right_on_every_target(g);
}

TEST(CpuAttention, WindowsAndChannels) {
  NoiseGraph g;
  const auto windows = [&] {
    const Value cells = g.input({2, 5, 2, 6, 2, 16});
    return reshape(transpose(cells, {0, 2, 4, 1, 3, 5}), {4, 2, 30, 16});
  };
  g.output(attention(windows(), windows(), windows()));
  for (const Index cells : {4, 601}) {
    const auto channels = [&] { return transpose(g.input({1, cells, 9, 10}), {0, 2, 3, 1}); };
    g.output(transpose(attention(channels(), channels(), channels()), {0, 3, 1, 2}));
  }
  g.output(attention(g.input({1, 1, 32, 300}), g.input({1, 1, 21, 300}), g.input({1, 1, 21, 5}),
                     {.causal = true, .key_lengths = g.input(Tensor({1}, Ints{17}))}));
  expect_right_on_every_target(g);
}

TEST(CpuAttention, CachedThroughAncestors) {
  NoiseGraph g;
  constexpr Index capacity = 50;
  Ints ancestors(3 * capacity);
  for (std::size_t i = 0; i < ancestors.size(); ++i) ancestors[i] = static_cast<std::int32_t>(i * i % 5) - 1;
  const Shape step = {3, 2, 70}, cache = {3, 2, capacity, 70};
  const ops::CachedAttention result =
      ops::cached_attention(g.input(step), g.input(step), g.input(step), g.input(cache), g.input(cache),
                            g.input(Tensor({3}, Ints{41, 41, 41})), g.input(Tensor({3, capacity}, ancestors)), 0.1);
  for (const Value& value : {result.out, result.keys, result.values}) g.output(value);
  expect_right_on_every_target(g);
}

TEST(CpuRows, NormsSoftmaxAndReductions) {
  NoiseGraph g;
  for (const Shape& shape : {Shape{1100, 2}, Shape{300, 5}, Shape{70, 77}, Shape{3, 9001}}) {
    const Value x = g.input(shape);
    g.output(layer_norm(x * 9));
    g.output(softmax(x * 4));
    for (const int axis : {0, 1}) {
      for (const Value& y : {sum(abs(x), axis), max(x, axis), min(x, axis), argmax(x, axis)}) g.output(y);
      g.output(sum(cast(x * 9, DType::i32), axis));
      g.output(argmax(cast(x * 9, DType::i32), axis));
    }
  }
  expect_right_on_every_target(g);
}

TEST(CpuRows, LayerNormIgnoresALargeOffset) {
  NoiseGraph g;
  const Value sixty_fourths = round(g.input({5, 77}) * 64) / 64;
  g.output(layer_norm(sixty_fourths));
  g.output(layer_norm(sixty_fourths + 100000));
  for (const Simd& simd : supported_simd()) {
    const NamedTensors results = g.run(open_target(simd));
    EXPECT_TRUE(same_bits(results.at("output0"), results.at("output1"))) << simd.name;
  }
}

TEST(CpuRows, CrossEntropyAndInterpolation) {
  NoiseGraph g;
  for (const Shape& shape : {Shape{900, 5}, Shape{70, 32}, Shape{9, 33}, Shape{3, 5003}}) {
    Ints classes(shape[0], -100);
    for (Index row = 1; row < shape[0]; ++row) classes[row] = static_cast<std::int32_t>(row * 2111 % shape[1]);
    g.output(softmax_cross_entropy(g.input(shape) * 3, softmax(g.input(shape))));
    g.output(softmax_cross_entropy(g.input(shape), g.input(Tensor({shape[0]}, classes)), {.label_smoothing = 0.1}));
  }
  for (const Interpolation mode : {Interpolation::linear, Interpolation::nearest, Interpolation::nearest_exact}) {
    for (const bool aligned : {false, true}) {
      g.output(interpolate1d(g.input({2, 1100}), 4501, {mode, aligned}));
      g.output(interpolate1d(g.input({9000}), 37, {mode, aligned}));
    }
  }
  expect_right_on_every_target(g);
}

TEST(CpuElementwise, TilesOfEveryLayout) {
  NoiseGraph g;
  g.output(transpose(g.input({3, 70, 45}), 1, 2));
  g.output(transpose(g.input({3, 2, 700}), 1, 2));
  g.output(transpose(g.input({3, 700, 2}), 1, 2) * g.input({2, 1}));
  g.output(transpose(g.input({37, 5, 41}), {2, 1, 0}) + g.input({41, 5, 37}) * g.input({37}));
  g.output(select(less(g.input({2500}), 0), slice(g.input({5000}), 0, 4999, 0, -2), 2));
  g.output(gather(g.weight({9, 1500}), g.input(Tensor({4}, Ints{8, -2, 40, 0}))));
  expect_right_on_every_target(g);
}

TEST(CpuElementwise, RowsAroundTheLengthOfAVector) {
  NoiseGraph g;
  for (const Index columns : {15, 16, 17, 32, 33, 256, 257}) {
    for (const Index step : {1, 2}) {
      const Index span = (columns - 1) * step + 1;
      g.output(slice(g.input({3, span + 1}), 1, 1, span + 1, step));
    }
  }
  expect_right_on_every_target(g);
}

TEST(CpuHalves, EveryKernelReadsAndWritesThem) {
  for (const DType dtype : {DType::f16, DType::bf16}) {
    NoiseGraph g;
    const auto x = [&](const Shape& shape) { return g.input(shape, dtype); };
    g.output(linear(x({30, 530}), x({21, 530})) + x({30, 21}));
    g.output(conv1d(x({1, 3, 200}), x({7, 3, 3})) + x({1, 7, 198}));
    g.output(conv2d(channels_last(g, {1, 5, 5, 9}, dtype), x({64, 9, 3, 3})));
    g.output(layer_norm(
        transpose(conv2d(channels_last(g, {1, 5, 9, 21}, dtype), x({21, 1, 3, 3}), {.groups = 21}), {0, 2, 3, 1})));
    g.output(attention(x({1, 2, 20, 9}), x({1, 2, 80, 9}), x({1, 2, 80, 9})));
    g.output(attention(x({1, 2, 2, 70}), x({1, 2, 40, 70}), x({1, 2, 40, 70})));
    g.output(interpolate1d(x({3, 9000}), 3000));
    g.output(softmax_cross_entropy(x({3, 2500}), softmax(x({3, 2500}))));
    g.output(max(x({40, 50}), 0) + sum(x({50, 40}), 1));
    // Each rounding is within 2^-11 or 2^-8, and fused kernels round less often than the reference does.
    expect_right_on_every_target(g, dtype == DType::f16 ? 1e-3 : 8e-3);
  }
}

}  // namespace
}  // namespace pumice::cpu
