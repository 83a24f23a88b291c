// Times every candidate matmul tile of a Vulkan tier on the products of a vision transformer.
// The tiles and speeds in src/backends/vulkan/kernels/tiles.cpp are chosen from this.

#include <pumice/pumice.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "backends/vulkan/backend.h"
#include "backends/vulkan/kernels/product.h"
#include "bench.h"

namespace pumice::bench {
namespace {

using vulkan::MatmulTile;

struct TileProblem {
  std::int64_t m, n, k;
  bool expands;  ///< Ends in GELU; the others add a residual.
};

const std::vector<TileProblem> tile_problems{
    {2304, 2048, 512, true},  {2304, 512, 2048, false},  {2304, 1536, 512, false}, {2304, 512, 512, false},
    {36864, 512, 128, true},  {36864, 128, 512, false},  {640, 3072, 768, true},   {640, 768, 3072, false},
    {18432, 2048, 512, true}, {18432, 512, 2048, false}, {32, 768, 3072, false},   {32, 2304, 768, false},
    {32, 51328, 768, false}};

Tensor random_halves(const Shape& shape, float deviation, std::minstd_rand& random) {
  Tensor tensor(DType::f32, shape);
  std::uniform_real_distribution<float> uniform(-1.7F * deviation, 1.7F * deviation);
  for (float& value : tensor.mutable_values<float>()) value = uniform(random);
  return tensor.to(DType::f16);
}

/// All the problems as one graph, so that their pipelines compile together.
Graph tile_graph(NamedTensors& weights) {
  std::minstd_rand random(1);
  Graph graph("tiles");
  const auto param = [&](const Shape& shape, float deviation) {
    const std::string name = std::to_string(weights.size());
    weights.set(name, random_halves(shape, deviation, random));
    return graph.param(name, DType::f16, shape);
  };
  for (const TileProblem& problem : tile_problems) {
    const Value weight = param({problem.n, problem.k}, 1 / std::sqrt(static_cast<float>(problem.k)));
    const Value y = linear(param({problem.m, problem.k}, 1), weight, param({problem.n}, 1));
    graph.output(std::to_string(graph.outputs().size()), problem.expands ? gelu(y) : y + param(y.shape(), 1));
  }
  return graph;
}

/// The first and last entries of each result.
std::vector<float> sample_results(Session& session) {
  std::vector<float> samples;
  for (std::size_t i = 0; i < tile_problems.size(); ++i) {
    const DeviceTensor& result = session.tensor(std::to_string(i));
    Tensor part(DType::f16, {8192});
    for (const std::size_t offset : {std::size_t{0}, result.type().bytes() - part.bytes()}) {
      result.read_bytes(offset, part.mutable_data(), part.bytes());
      for (const float value : part.to_vector<float>()) samples.push_back(value);
    }
  }
  return samples;
}

}  // namespace

void run_tiles(const Settings& settings) {
  vulkan::VulkanBackend& backend = vulkan::VulkanBackend::of(settings.device);
  NamedTensors weights;
  const Graph graph = tile_graph(weights);
  const Parameters parameters(settings.device, weights);
  std::vector<float> first_samples;
  for (const MatmulTile& tile :
       vulkan::matmul_tiles(backend.hardware(), backend.hardware().tier, backend.hardware().packs_f16)) {
    backend.force_tile(tile);
    Session session(compile(graph, parameters));
    median_ms(
        [&] {
          session.submit(4);
          session.wait();
        },
        1);
    settings.device.start_profile();
    session.submit(settings.repeats_or(5, 1));
    const std::vector<KernelTime> times = settings.device.stop_profile().kernels;

    const std::vector<float> samples = sample_results(session);
    if (first_samples.empty()) first_samples = samples;
    const bool agrees =
        std::ranges::equal(samples, first_samples, [](float a, float b) { return std::abs(a - b) < 0.02F; });

    Figures microseconds{{"agrees", agrees ? 1 : 0}};
    for (std::size_t i = 0; i < tile_problems.size(); ++i) {
      double best = times[i].duration_us;
      for (std::size_t at = i; at < times.size(); at += tile_problems.size())
        best = std::min(best, times[at].duration_us);
      microseconds.emplace_back(to_string(Shape{tile_problems[i].m, tile_problems[i].n, tile_problems[i].k}), best);
    }
    report_figures("tile " + to_string(Shape{tile.m, tile.n, tile.k}) + " threads, share, stages " +
                       to_string(Shape{tile.threads, tile.share_m, tile.share_n, tile.stages}),
                   microseconds);
  }
}

}  // namespace pumice::bench
