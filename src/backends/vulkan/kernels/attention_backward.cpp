#include "shaders/attention_backward.h"

#include "backends/vulkan/kernels/kernels.h"

namespace pumice::vulkan {
namespace {

/// A workgroup owns `rows`, and walks the other side `step` at a time.
struct BackwardTile {
  int rows, step, threads;
  const Module* variant = nullptr;
};

BackwardTile backward_tile(const plan::View& own, const Hardware& hardware) {
  const std::int64_t depth = own.size(3);
#ifdef PUMICE_COOPERATIVE_SHADERS
  if (hardware.tier != Tier::portable && !has_few_registers(hardware) && own.dtype == DType::f16 && depth % 16 == 0 &&
      depth <= (hardware.is_software ? 16 : 64) && hardware.subgroup >= hardware.fragment_m) {
    // A window's 144 tokens are three tiles of 48.
    const int team = hardware.subgroup / hardware.fragment_m, rows = own.is_flat(2) ? 64 : 48;
    const int step = std::max(own.is_flat(2) && !hardware.is_software ? 32 : 16, 8 * team);
    const std::int64_t shared = 2 * step * (2 * depth + 20) + rows * (4 * std::max<std::int64_t>(2 * step, depth) + 20);
    if (shared + 1024 <= hardware.shared_bytes && rows * team <= hardware.max_threads) {
      return {rows, step, rows * team, &shaders::AttentionBackward::khr};
    }
  }
#endif
  const int team = team_for(depth, 8, 1, std::min(hardware.subgroup, 16));
  const int threads = std::max(hardware.subgroup, std::min(default_threads, 32 * team));
  return {threads / team, depth > 64 ? 8 : 16, threads};
}

}  // namespace

bool suits_attention_backward(const Node& node, const Hardware& /*hardware*/) {
  const std::int64_t depth = node.input(0).dim(3);
  return depth == node.input(2).dim(3) && depth % 4 == 0 && depth <= 128;
}

void encode(Encoder& encoder, const plan::AttentionBackward& kernel) {
  using Shader = shaders::AttentionBackward;
  const Hardware& hardware = encoder.hardware();
  const std::int64_t heads = kernel.q.size(0) * kernel.q.size(1);
  const Pointer statistics = encoder.scratch(heads * kernel.q.size(2) * 2 * sizeof(float));
  const auto batch = two_dims(kernel.q, 0);
  const auto launch = [&](bool by_keys, const plan::View& a, const plan::View& b, const plan::View& c,
                          const plan::View& d, const plan::View& da, const plan::View& db) {
    const BackwardTile tile = backward_tile(a, hardware);
    const Shader::Table table{row_strides(a), row_strides(b),  row_strides(c),
                              row_strides(d), row_strides(da), row_strides(db)};
    encoder.launch<Shader>({.threads = tile.threads,
                            .depth = a.size(3),
                            .tile = tile.rows,
                            .step = tile.step,
                            .type = a.dtype,
                            .by_keys = by_keys,
                            .causal = kernel.causal,
                            .has_lengths = bool(kernel.key_lengths),
                            .own_run = row_run(a),
                            .other_run = row_run(c),
                            .fragment_m = hardware.fragment_m,
                            .fragment_n = hardware.fragment_n,
                            .fragment_k = hardware.fragment_k},
                           {encoder.pointer(a),
                            encoder.pointer(b),
                            encoder.pointer(c),
                            encoder.pointer(d),
                            encoder.pointer(da),
                            encoder.pointer(db),
                            statistics,
                            encoder.pointer(kernel.key_lengths),
                            encoder.table(table),
                            encoder.overflow_flag(),
                            {batch[0].size, batch[1].size},
                            a.size(1),
                            kernel.q.size(2),
                            kernel.k.size(2),
                            kernel.scale},
                           {.groups = heads * ceil_div(a.size(2), tile.rows),
                            .loop_trips = 2 * c.size(2),
                            .variant = tile.variant,
                            .phase = by_keys ? "keys" : "queries"});
  };
  launch(false, kernel.q, kernel.dy, kernel.k, kernel.v, kernel.dq, kernel.y);
  launch(true, kernel.k, kernel.v, kernel.q, kernel.dy, kernel.dk, kernel.dv);
}

}  // namespace pumice::vulkan
