// Runs the kernels of each GPU in gpus.h on a software driver, against the reference. The driver keeps its own subgroup
// size and fragments, and takes all else from the GPU: so it gets that GPU's tiles and unrolling, not its own short
// ones.

#include <cstdlib>

#include "backends/vulkan/backend.h"
#include "backends/vulkan/kernels/product.h"
#include "ops/cases/layers.h"
#include "ops/decoding.h"
#include "ops/guarded_run.h"
#include "support/devices.h"
#include "support/tensors.h"
#include "vulkan/gpus.h"

namespace pumice::test {
namespace {

vulkan::Hardware posing_as(vulkan::Hardware gpu, const vulkan::Hardware& driver) {
  gpu.tier = std::min(gpu.tier, driver.tier);
  gpu.relays = gpu.relays && driver.relays;
  gpu.packs_f16 = gpu.packs_f16 && driver.packs_f16;
  gpu.max_threads = std::min(gpu.max_threads, driver.max_threads);
  gpu.max_loop_trips = driver.max_loop_trips;
  // A subgroup of attention owns one fragment's queries, so this keeps the GPU's tile.
  gpu.shared_bytes_each = gpu.shared_bytes_each * driver.fragment_m / gpu.fragment_m;
  gpu.subgroup = driver.subgroup;
  gpu.fragment_m = driver.fragment_m;
  gpu.fragment_n = driver.fragment_n;
  gpu.fragment_k = driver.fragment_k;
  gpu.compute_units = 2;  // Small cases then fill the device, as large ones do on the GPU.
  return gpu;
}

class GpuShapes : public testing::TestWithParam<RecordedGpu> {
 protected:
  static void SetUpTestSuite() {
    device.emplace(Device::open("vulkan", {.pipeline_cache = false, .self_check = false}));
    driver = vulkan::VulkanBackend::of(*device).hardware();
    vulkan::VulkanBackend::of(*device).keep_to_tier(true);
  }
  static void TearDownTestSuite() { device.reset(); }

  void SetUp() override {
    const char* subgroup = std::getenv("PUMICE_SUBGROUP");
    ASSERT_EQ(std::to_string(driver.subgroup), subgroup != nullptr ? subgroup : "unset");
    backend.mutable_hardware() = posing_as(GetParam().hardware, driver);
  }

  /// Unless all of its pipelines have run for an earlier GPU.
  void expect_match(const std::string& name, const std::function<void(CaseGraph&)>& build, DType dtype = DType::f16) {
    CaseGraph built(dtype);
    build(built);
    const std::size_t known = backend.pipelines().count();
    const Executable program = compile(built.graph(), Parameters(*device, built.weights()));
    if (backend.pipelines().count() == known) return;
    const NamedTensors actual = run_guarded(program, built.feeds());
    const Executable oracle = compile(built.graph(), Parameters(reference_device(), built.weights()));
    for (const auto& [output, expected] : run_guarded(oracle, built.feeds())) {
      EXPECT_TRUE(is_close(actual.at(output), expected, 2 * tolerance_for(built.dtype()))) << name << ", " << output;
    }
  }

  static inline std::optional<Device> device;
  static inline vulkan::Hardware driver;
  vulkan::VulkanBackend& backend = vulkan::VulkanBackend::of(*device);
};

TEST_P(GpuShapes, EveryMatmulTile) {
  const vulkan::Hardware& hardware = backend.hardware();
  const bool is_half = GetParam().dtype == DType::f16 && hardware.packs_f16;
  for (vulkan::MatmulTile tile : vulkan::matmul_tiles(hardware, hardware.tier, is_half)) {
    // As many fragments of K as on the GPU. The time to compile grows with the square of their number.
    if (hardware.tier == Tier::khr) tile.k = tile.k * driver.fragment_k / GetParam().hardware.fragment_k;
    backend.mutable_hardware().forced_tile = tile;
    expect_match(
        vulkan::tile_name(tile, hardware.tier, is_half),
        [&](CaseGraph& c) {
          c.check(dense_layer(c, c.input({tile.m + 5, 3 * tile.k}), tile.n + 8));
        },
        GetParam().dtype);
  }
}

TEST_P(GpuShapes, ProductsOfADecodeStep) {
  for (const std::int64_t rows : {1, 8, 24}) {
    if (rows == 24 && backend.hardware().tier == Tier::portable) continue;  // It takes a tile.
    expect_match(fmt::format("{} rows with a norm", rows), [&](CaseGraph& c) {
      c.check(dense_layer(c, norm_layer(c, c.input({rows, 768})), 70));
    });
  }
  expect_match("3 long rows", [](CaseGraph& c) { c.check(dense_layer(c, c.input({3, 3072}), 20)); });
  if (!backend.hardware().relays) return;
  backend.mutable_hardware().compute_units = GetParam().hardware.compute_units;
  for (const std::int64_t rows : {3, 24}) {
    expect_match(fmt::format("{} rows that are polled", rows), [&](CaseGraph& c) {
      const Value x = norm_layer(c, dense_layer(c, c.input({rows, 64}), 264));
      c.check(x + dense_layer(c, dense_layer(c, x, 1032), 264));
    });
  }
}

TEST_P(GpuShapes, TiledAttention) {
  // At full depth, the H100's KHR tiles take minutes to compile. It gets the same tiles for shallow heads.
  const bool is_shallow = GetParam().name == "h100" && backend.hardware().tier == Tier::khr;
  const std::int64_t text_depth = is_shallow ? 16 : 64, window_depth = is_shallow ? 16 : 32;
  expect_match("text", [&](CaseGraph& c) {
    const Value q = c.input({1, 1, 133, text_depth}, {-3, 3}), k = c.input({1, 1, 80, text_depth}),
                v = c.input(k.shape());
    c.check(attention(q, k, v, {.key_lengths = c.indices({1}, {70, 75})}));
  });
  expect_match("windows", [&](CaseGraph& c) {
    const auto windows = [&] {
      return reshape(transpose(c.input({12, 2, 12, window_depth}, {-2, 2}), 0, 1), {2, 1, 144, window_depth});
    };
    const Value q = windows(), k = windows(), v = windows();
    c.check(transpose(reshape(attention(q, k, v), {2, 12, 12, window_depth}), 0, 1));
  });
}

TEST_P(GpuShapes, AttentionOfOneQuery) {
  // Few heads take the widest workgroup.
  for (const std::int64_t heads : {1, 3}) {
    expect_match(fmt::format("{} heads", heads), [&](CaseGraph& c) {
      const Value q = c.input({1, heads, 1, 64}, {-3, 3}), k = c.input({1, heads, 700, 64}), v = c.input(k.shape());
      c.check(attention(q, k, v, {.key_lengths = c.indices({1}, {660, 690})}));
    });
  }
  backend.mutable_hardware().compute_units = GetParam().hardware.compute_units;
  expect_match("with its query's projection", [](CaseGraph& c) {
    const Value x = norm_layer(c, c.input({1, 1, 128})), k = c.input({1, 2, 700, 64}), v = c.input(k.shape());
    const Value q = transpose(reshape(dense_layer(c, x, 128), {1, 1, 2, 64}), 1, 2);
    c.check(x + reshape(attention(q, k, v), x.shape()));
  });
  expect_match("cached", [](CaseGraph& c) {
    const Value q = c.input({2, 1, 64}), k = c.input(q.shape()), v = c.input(q.shape());
    const Value keys = c.state(c.random({2, 1, 80, 64})), values = c.state(c.random(keys.shape()));
    const Value at = c.indices({2}, {70, 75});
    const auto step = ops::cached_attention(q, k, v, keys, values, at, c.indices({2, 80}, {0, 1}), 0.125);
    c.graph().update(keys, step.keys);
    c.graph().update(values, step.values);
    c.check(step.out);
  });
}

TEST_P(GpuShapes, DepthwiseConvolutions) {
  // A thread takes 2 and then 4 cells, where it has the registers.
  for (const std::int64_t height : {3, 17}) {
    expect_match(fmt::format("{} lines", height), [&](CaseGraph& c) {
      const Value x = c.input({1, height, 31, 128});
      const Value filtered = conv_layer(c, transpose(x, {0, 3, 1, 2}), 128, 3, {.padding = 1, .groups = 128});
      const Value y = x + transpose(filtered, {0, 2, 3, 1});
      c.check(y);
      c.check(norm_layer(c, y));
    });
  }
}

TEST_P(GpuShapes, ConvolutionsOfLongSignals) {
  expect_match("transposed", [](CaseGraph& c) {
    c.check(
        conv_transpose1d(c.input({1, 16, 392}), c.weight({16, 64, 4}), c.weight({64}), {.stride = 2, .padding = 1}));
  });
  expect_match("narrow", [](CaseGraph& c) {
    const Value x = transpose(c.input({1, 300, 32}), 1, 2);
    c.check(transpose(conv1d(x, c.weight({32, 32, 7}), {.padding = 9, .dilation = 3}), 1, 2));
  });
}

TEST_P(GpuShapes, UnrolledKernels) {
  expect_match("elementwise", [](CaseGraph& c) {
    const Value x = c.input({128, 132});
    c.check(abs(x * x - x) * x + sigmoid(x));
  });
  expect_match("convolution", [](CaseGraph& c) { c.check(conv_layer(c, c.input({1, 2, 6, 9}), 9, 3, {})); });
}

std::vector<RecordedGpu> gpus_and_the_h100() {
  std::vector<RecordedGpu> gpus = recorded_gpus();
  gpus.push_back({"h100", vulkan::h100(Tier::khr)});
  return gpus;
}

INSTANTIATE_TEST_SUITE_P(, GpuShapes, testing::ValuesIn(gpus_and_the_h100()),
                         [](const testing::TestParamInfo<RecordedGpu>& gpu) { return gpu.param.name; });

}  // namespace
}  // namespace pumice::test
