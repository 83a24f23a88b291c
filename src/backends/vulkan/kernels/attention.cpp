#include "shaders/attention.h"

#include <numbers>

#include "backends/vulkan/kernels/kernels.h"
#include "core/check.h"
#include "shaders/attention_decode.h"

namespace pumice::vulkan {
namespace {

using plan::Attention;
using plan::View;

constexpr std::int64_t max_tiled_attention_depth = 256;

bool fits_decode_attention(std::int64_t depth, const Hardware& hardware) {
  return depth % 8 == 0 && depth <= 8 * hardware.subgroup && depth <= 128;
}

bool has_flat_axes(const Attention& kernel) {
  return std::ranges::all_of(std::array{&kernel.q, &kernel.k, &kernel.v, &kernel.out},
                             [](const View* view) { return view->is_flat(0) && view->is_flat(2); });
}

bool suits_tiles(const Attention& kernel) {
  return std::ranges::all_of(std::array{&kernel.q, &kernel.k, &kernel.v, &kernel.out}, [](const View* view) {
    return view->is_unit(3) && view->size(3) <= max_tiled_attention_depth;
  });
}

bool suits_wide(const Attention& kernel) {
  return std::max(kernel.q.size(2), kernel.k.size(2)) <= max_wide_attention_length && !kernel.causal &&
         !kernel.key_lengths && !kernel.mask && has_flat_axes(kernel) && (kernel.v.is_unit(2) || kernel.v.is_unit(3)) &&
         (kernel.out.is_unit(2) || kernel.out.is_unit(3));
}

bool suits_decode(const Attention& kernel, const Hardware& hardware) {
  constexpr std::int64_t most_queries = 8;
  return kernel.q.size(2) <= most_queries && !kernel.causal && !kernel.mask && has_flat_axes(kernel) &&
         kernel.k.axes == kernel.v.axes && fits_decode_attention(kernel.q.size(3), hardware) &&
         all_aligned({&kernel.q, &kernel.k, &kernel.v, &kernel.out}, 8);
}

float binary_scale(float scale) { return scale * std::numbers::log2e_v<float>; }

// ---- One query for each workgroup

std::array<Word, 3> head_strides(const View& view) {
  return {view.stride(0), view.stride(1), view.rank() > 3 ? view.stride(2) : 0};
}

void launch_decode(Encoder& encoder, const View& q, const View& keys, const View& out,
                   shaders::AttentionDecode::Params params, std::vector<const View*> early_reads,
                   std::vector<const View*> polled_reads) {
  const Hardware& hardware = encoder.hardware();
  const bool cached = q.rank() == 3;
  const std::int64_t depth = keys.size(3), groups = q.elements() / depth;
  const int team = team_for(depth, 8);
  // With few heads, the largest workgroup has all of a head's keys in flight at once.
  const bool spreads = !cached && groups <= hardware.compute_units;
  const int threads = hardware.is_software ? 4 * hardware.subgroup
                      : spreads            ? widest_workgroup(hardware)
                                           : default_threads;
  const int keys_each = hardware.is_software || cached ? 2 : spreads ? 5 : 4;
  params.q = encoder.pointer(q);
  params.keys = encoder.pointer(keys);
  params.result = encoder.pointer(out);
  params.batch = q.size(0);
  params.heads = q.size(1);
  params.queries = cached ? 1 : q.size(2);
  params.capacity = keys.size(2);
  params.q_strides = head_strides(q);
  params.key_strides = head_strides(keys);
  params.result_strides = head_strides(out);
  encoder.launch<shaders::AttentionDecode>({.threads = threads,
                                            .depth = depth,
                                            .team = team,
                                            .keys = keys_each,
                                            .type = q.dtype,
                                            .out_type = out.dtype,
                                            .cached = cached,
                                            .has_lengths = params.lengths.region_plus_one != 0},
                                           params,
                                           {.groups = groups,
                                            .loop_trips = ceil_div(keys.size(2) * team, threads * keys_each),
                                            .early_reads = std::move(early_reads),
                                            .polled_reads = std::move(polled_reads)});
}

// ---- Tiles of queries and keys

struct AttentionTile {
  int queries, keys, threads;
  const Module* variant = nullptr;
  int queries_each = 1, result_parts = 1;
};

/// 48 or 64, whichever wastes less: a window's 144 tokens are three tiles of 48.
[[maybe_unused]] int least_wasteful_side(std::int64_t length) {
  return round_up(length, 48) < round_up(length, 64) ? 48 : 64;
}

#ifdef PUMICE_COOPERATIVE_SHADERS
std::optional<AttentionTile> nv_tile(const Attention& kernel, const Hardware& hardware) {
  const std::int64_t depth = kernel.q.size(3), length = kernel.q.size(2);
  if (hardware.tier != Tier::nv || kernel.out.dtype != DType::f16 || depth > 128) return std::nullopt;
  constexpr int share = 16;  // Each subgroup's queries.
  const bool is_window = !kernel.q.is_flat(2);
  const int keys = is_window ? least_wasteful_side(kernel.k.size(2)) : 32;
  const int queries = is_window ? least_wasteful_side(length) : 64;
  return AttentionTile{queries, keys, queries / share * hardware.subgroup, &shaders::Attention::nv};
}
#endif

std::optional<AttentionTile> cooperative_tile([[maybe_unused]] const Attention& kernel,
                                              [[maybe_unused]] const Hardware& hardware) {
#ifdef PUMICE_COOPERATIVE_SHADERS
  const std::int64_t depth = kernel.q.size(3);
  if (hardware.tier == Tier::portable || kernel.q.dtype != DType::f16 || depth != kernel.v.size(3) || depth % 16 != 0 ||
      hardware.subgroup < hardware.fragment_m || !all_aligned({&kernel.q, &kernel.k, &kernel.v, &kernel.out}, 8)) {
    return std::nullopt;
  }
  if (const std::optional<AttentionTile> tile = nv_tile(kernel, hardware)) return tile;
  // Only windows choose, so that a text of any length uses one pipeline.
  const int side = kernel.q.is_flat(2) ? 64 : least_wasteful_side(kernel.q.size(2));
  // A whole window in one workgroup loads its keys once.
  const std::int64_t length = kernel.q.size(2);
  const bool whole = !kernel.q.is_flat(2) && length % side == 0 && length <= 3 * side && !hardware.is_software;
  const int team = hardware.subgroup / hardware.fragment_m;
  const int first_queries = whole ? static_cast<int>(length) : side, halves = depth == 64 ? 2 : 1;
  // Queries, keys and the parts in which results leave. The last shape takes the least memory for each subgroup.
  const std::array<std::array<int, 3>, 4> shapes{
      {{first_queries, hardware.is_software ? 16 : side, 1},
       {side, side, 1},
       {side, 32, 1},
       {whole ? first_queries : 128, has_few_registers(hardware) ? 16 : 32, halves}}};
  // A shape that leaves registers and shared memory to spare is better, and any that fits beats the portable tier.
  for (const bool is_thrifty : {true, false}) {
    for (const auto [queries, keys, parts] : shapes) {
      const int threads = queries * team;
      const std::int64_t shared =
          2 * keys * (2 * depth + 16) + queries * (4 * std::max<std::int64_t>(keys, depth / parts) + 20) + 1024;
      // A thread holds its part of the scores, and of the next keys and values.
      const bool has_registers = !is_thrifty || !has_few_registers(hardware) || keys * depth <= 1024;
      if (keys % (8 * team) == 0 && threads <= hardware.max_threads && has_registers &&
          shared <= (is_thrifty ? shared_budget(hardware, threads) : hardware.shared_bytes)) {
        return AttentionTile{queries, keys, threads, &shaders::Attention::khr, 1, parts};
      }
    }
  }
#endif
  return std::nullopt;
}

AttentionTile portable_tile(const Attention& kernel, const Hardware& hardware) {
  const std::int64_t depth = std::max(kernel.q.size(3), kernel.v.size(3));
  const int widest_part = has_few_registers(hardware) ? 8 : 16;  // Of each query, for one thread.
  const int team = team_for(depth, hardware.is_software ? 4 : widest_part, 1, std::min(hardware.subgroup, 8));
  const int threads = std::max(hardware.subgroup, std::min(default_threads, 16 * team));
  const int each = hardware.is_software || depth > 8 * widest_part ? 1 : 2;
  const bool packs = hardware.packs_f16 && kernel.q.dtype == DType::f16;
  return {threads / team * each, depth > 64 ? 8 : 16, threads, packs ? &shaders::Attention::half : nullptr, each};
}

void encode_tiled(Encoder& encoder, const Attention& kernel) {
  using Shader = shaders::Attention;
  const Hardware& hardware = encoder.hardware();
  const AttentionTile tile = cooperative_tile(kernel, hardware).value_or(portable_tile(kernel, hardware));
  const auto batch = two_dims(kernel.q, 0);
  const Shader::Table table{row_strides(kernel.q), row_strides(kernel.k), row_strides(kernel.v),
                            row_strides(kernel.out), row_strides(kernel.mask)};
  encoder.launch<Shader>({.threads = tile.threads,
                          .depth = kernel.q.size(3),
                          .value_depth = kernel.v.size(3),
                          .tile_q = tile.queries,
                          .tile_k = tile.keys,
                          .in_type = kernel.q.dtype,
                          .out_type = kernel.out.dtype,
                          .causal = kernel.causal,
                          .aligned = all_aligned({&kernel.q, &kernel.k, &kernel.v, &kernel.out}, 4),
                          .query_run = row_run(kernel.q),
                          .key_run = row_run(kernel.k),
                          .has_lengths = bool(kernel.key_lengths),
                          .has_mask = bool(kernel.mask),
                          .mask_type = kernel.mask.dtype,
                          .queries = tile.queries_each,
                          .fragment_m = hardware.fragment_m,
                          .fragment_n = hardware.fragment_n,
                          .fragment_k = hardware.fragment_k,
                          .result_parts = tile.result_parts},
                         {encoder.pointer(kernel.q),
                          encoder.pointer(kernel.k),
                          encoder.pointer(kernel.v),
                          encoder.pointer(kernel.out),
                          encoder.pointer(kernel.key_lengths),
                          encoder.pointer(kernel.mask),
                          encoder.table(table),
                          {batch[0].size, batch[1].size},
                          kernel.q.size(1),
                          kernel.q.size(2),
                          kernel.k.size(2),
                          binary_scale(kernel.scale)},
                         {kernel.q.size(0) * kernel.q.size(1) * ceil_div(kernel.q.size(2), tile.queries),
                          2 * kernel.k.size(2), tile.variant});
}

}  // namespace

bool suits_attention(const Node& node, const Hardware& /*hardware*/) {
  if (std::max(node.input(0).dim(3), node.input(2).dim(3)) <= max_tiled_attention_depth) return true;
  return std::max(node.input(0).dim(2), node.input(1).dim(2)) <= max_wide_attention_length &&
         node.inputs().size() == 3 && node.attributes().integer("causal") == 0;
}

bool suits_cached_attention(const Node& node, const Hardware& hardware) {
  return fits_decode_attention(node.input(0).dim(-1), hardware);
}

bool has_attention_kernel(const Attention& kernel) { return suits_tiles(kernel) || suits_wide(kernel); }

void encode(Encoder& encoder, const Attention& kernel) {
  if (!suits_tiles(kernel)) return encode_wide_attention(encoder, kernel);
  if (!suits_decode(kernel, encoder.hardware())) return encode_tiled(encoder, kernel);
  launch_decode(encoder, kernel.q, kernel.k, kernel.out,
                {.values = encoder.pointer(kernel.v),
                 .lengths = encoder.pointer(kernel.key_lengths),
                 .scale = binary_scale(kernel.scale)},
                {&kernel.k, &kernel.v, &kernel.key_lengths}, {&kernel.q});
}

void encode(Encoder& encoder, const plan::CachedAttention& kernel) {
  PUMICE_ASSERT(all_aligned({&kernel.q, &kernel.k, &kernel.v, &kernel.keys, &kernel.values}, 8));
  launch_decode(encoder, kernel.q, kernel.keys, kernel.out,
                {.values = encoder.pointer(kernel.values),
                 .lengths = encoder.pointer(kernel.position),
                 .new_key = encoder.pointer(kernel.k),
                 .new_value = encoder.pointer(kernel.v),
                 .ancestors = encoder.pointer(kernel.ancestors),
                 .scale = binary_scale(kernel.scale)},
                {&kernel.keys, &kernel.values, &kernel.position, &kernel.ancestors}, {&kernel.q, &kernel.k, &kernel.v});
}

}  // namespace pumice::vulkan
