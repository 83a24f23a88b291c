#pragma once

// GPUs as their drivers describe them, and the dispatches that Florence-2-base gets on them.

#include <pumice/train.h>

#include <set>

#include "models/florence2/graphs.h"
#include "vulkan/planning.h"

namespace pumice::test {

struct RecordedGpu {
  std::string name;
  vulkan::Hardware hardware;
  DType dtype = DType::f16;  ///< Of `Precision::automatic`.
  unsigned least_waves = 0;  ///< On each SIMD, of the tiled products and attention.
};

/// gpu_fit_check.cpp holds these to what Mesa's drivers say.
inline std::vector<RecordedGpu> recorded_gpus() {
  using vulkan::Hardware;
  const auto small = [](Tier tier, int units, int subgroup, int shared_kb) {
    return Hardware{.tier = tier,
                    .packs_f16 = true,
                    .compute_units = units,
                    .subgroup = subgroup,
                    .registers = 128,
                    .max_threads = 512,
                    .shared_bytes = 1024 * std::int64_t{shared_kb}};
  };
  const auto amd = [](Tier tier, int units, int subgroup) {
    return Hardware{.tier = tier,
                    .packs_f16 = subgroup == 32,
                    .compute_units = units,
                    .subgroup = subgroup,
                    .shared_bytes_each = 4096,
                    .max_threads = 512,
                    .shared_bytes = 65536};
  };
  const auto with_fragment = [](Hardware hardware, int m, int n) {
    hardware.fragment_m = m;
    hardware.fragment_n = n;
    return hardware;
  };
  Hardware adreno = small(Tier::portable, 8, 64, 32);
  adreno.packs_f16 = false;
  return {{"iris_xe", small(Tier::portable, 8, 8, 48)},
          {"arc", with_fragment(small(Tier::portable, 32, 8, 48), 8, 8)},
          {"battlemage", with_fragment(small(Tier::khr, 32, 16, 48), 8, 16)},
          {"polaris", amd(Tier::portable, 36, 64), DType::f32},
          {"rdna2", amd(Tier::portable, 80, 32)},
          {"rdna3", amd(Tier::khr, 96, 32), DType::f16, 8},
          {"rdna4", amd(Tier::khr, 64, 32)},
          {"m1", small(Tier::portable, 8, 32, 32)},
          {"adreno", adreno}};
}

inline RecordedGpu recorded_gpu(const std::string& name) {
  for (const RecordedGpu& gpu : recorded_gpus()) {
    if (gpu.name == name) return gpu;
  }
  fail(ErrorKind::invalid_argument, "no GPU is recorded as '{}'", name);
}

inline std::string describe(const vulkan::Hardware& gpu) {
  return fmt::format(
      "{} packs {}, units {}, subgroup {}, registers {}, threads {}, shared {} and {} each, fragment {}x{}x{}",
      to_string(gpu.tier), gpu.packs_f16, gpu.compute_units, gpu.subgroup, gpu.registers, gpu.max_threads,
      gpu.shared_bytes, gpu.shared_bytes_each, gpu.fragment_m, gpu.fragment_n, gpu.fragment_k);
}

/// The backward kernels, at the sizes of Florence-2-base's text layers and of its vision tower's windows.
inline Graph base_backward_graph(DType dtype) {
  Graph graph;
  const auto input = [&](const Shape& shape) {
    return graph.input("x" + std::to_string(graph.inputs().size()), dtype, shape);
  };
  const auto differentiate = [&](const Value& y, const std::vector<Value>& values) {
    for (const Value& slope : gradients(sum(y * cast(input(y.shape()), y.dtype())), values)) {
      graph.output("dx" + std::to_string(graph.outputs().size()), slope);
    }
  };
  for (const Shape& shape : {Shape{1, 12, 592, 64}, Shape{16, 16, 144, 32}}) {
    const Value q = input(shape), k = input(shape), v = input(shape);
    differentiate(attention(q, k, v), {q, k, v});
  }
  const Value x = input({592, 768}), logits = input({64, 51289});
  differentiate(layer_norm(x, input({768}), input({768})), {x});
  differentiate(softmax_cross_entropy(logits, graph.input("targets", DType::i32, {64})), {logits});
  return graph;
}

/// One for each pipeline of a caption: at batch 1 and 8, greedy and with 3 beams.
inline std::vector<vulkan::Dispatch> distinct_base_dispatches(const vulkan::Hardware& hardware, DType dtype) {
  const florence2::Config config = base_config();
  const BaseTypes types;
  std::vector<Graph> graphs;
  for (const int batch : {1, 8}) {
    const florence2::EncoderShape encoder{batch, 577, 592};
    graphs.push_back(florence2::pixel_graph(config, types, dtype, {.batch = batch, .size = {768, 768}}));
    graphs.push_back(florence2::cross_cache_graph(config, types, dtype, encoder));
    for (const int beams : {1, 3})
      graphs.push_back(
          florence2::step_graph(config, types, dtype, {.encoder = encoder, .beams = beams, .capacity = 128}));
  }
  std::set<vulkan::PipelineKey> seen;
  std::vector<vulkan::Dispatch> dispatches;
  for (const Graph& graph : graphs) {
    for (const vulkan::Dispatch& dispatch : vulkan::dispatch_list_for(graph, hardware).dispatches) {
      if (seen.insert(dispatch.pipeline).second) dispatches.push_back(dispatch);
    }
  }
  return dispatches;
}

}  // namespace pumice::test
