#include "models/florence2/vision.h"

#include <cmath>

#include "core/arithmetic.h"
#include "core/check.h"

// Grids are [B, H, W, C] throughout. Transposes and reshapes become strides, so none of those here moves data.

namespace pumice::florence2 {
namespace {

constexpr int mlp_ratio = 4;
constexpr const char* row_table = "multi_modal_projector.image_position_embed.row_embeddings.weight";
constexpr const char* column_table = "multi_modal_projector.image_position_embed.column_embeddings.weight";
constexpr const char* temporal_table = "multi_modal_projector.visual_temporal_embed.pos_idx_to_embed";

Value convolve(Network& network, const std::string& layer, const Value& x, std::int64_t width, int kernel,
               const Conv2dOptions& options) {
  const Value weight = network.weight(layer + ".weight", {width, x.dim(3) / options.groups, kernel, kernel});
  const Value bias = network.weight(layer + ".bias", {width});
  return transpose(conv2d(transpose(x, {0, 3, 1, 2}), weight, bias, options), {0, 2, 3, 1});
}

Value plus_depthwise(Network& network, const std::string& layer, const Value& x) {
  return x + convolve(network, layer, x, x.dim(3), 3, {.padding = 1, .groups = x.dim(3)});
}

Value embed_patches(Network& network, const std::string& prefix, const VisionStage& stage, Value x) {
  if (stage.norm_first) x = network.norm(prefix + "norm", x);
  x = convolve(network, prefix + "conv", x, stage.width, stage.kernel,
               {.stride = stage.stride, .padding = stage.padding});
  return stage.norm_first ? x : network.norm(prefix + "norm", x);
}

Value attend_packed(const Value& qkv, const AttentionOptions& options = {}) {
  const Value q = entry_of(qkv, 0), k = entry_of(qkv, 1), v = entry_of(qkv, 2);
  return attention(q, k, v, options);
}

Value window_attention(Network& network, const std::string& prefix, const VisionStage& stage, const Value& x) {
  const std::int64_t side = network.config().window, heads = stage.heads, head_width = stage.width / heads;
  const std::int64_t batch = x.dim(0), height = x.dim(1), width = x.dim(2);
  const std::int64_t down = ceil_div(height, side), across = ceil_div(width, side);
  const bool is_padded = height % side != 0 || width % side != 0;

  // Padded cells are not masked: their keys and values are the bias.
  const Value grid = is_padded ? pad(x, {0, 0, 0}, {down * side - height, across * side - width, 0}) : x;
  Value qkv = network.dense(prefix + "qkv", grid, 3 * stage.width);
  qkv = reshape(qkv, {batch * down, side, across, side, 3, heads, head_width});
  qkv = reshape(transpose(qkv, {4, 0, 2, 5, 1, 3, 6}), {3, batch * down * across, heads, side * side, head_width});

  Value mixed = reshape(attend_packed(qkv), {batch * down, across, heads, side, side, head_width});
  mixed = reshape(transpose(mixed, {0, 3, 1, 4, 2, 5}), grid.shape());
  if (is_padded) mixed = crop(crop(mixed, 1, 0, height), 2, 0, width);
  return network.dense(prefix + "proj", mixed, stage.width);
}

/// Attention in which a group's channels are the tokens, and the cells their features.
Value channel_attention(Network& network, const std::string& prefix, const VisionStage& stage, const Value& x) {
  const std::int64_t cells = x.dim(1) * x.dim(2);
  Value qkv = network.dense(prefix + "qkv", x, 3 * stage.width);
  qkv = transpose(reshape(qkv, {x.dim(0), cells, 3, stage.groups, stage.width / stage.groups}), {2, 0, 3, 4, 1});
  const Value mixed = attend_packed(qkv, {.scale = 1 / std::sqrt(static_cast<double>(cells))});
  return network.dense(prefix + "proj", reshape(transpose(mixed, {0, 3, 1, 2}), x.shape()), stage.width);
}

enum class BlockKind { spatial, channel };

Value vision_block(Network& network, const std::string& unit, BlockKind kind, const VisionStage& stage, Value x) {
  const std::string prefix = unit + (kind == BlockKind::spatial ? "spatial_block." : "channel_block.");
  x = plus_depthwise(network, prefix + "conv1", x);
  const Value normalised = network.norm(prefix + "norm1", x);
  x = x + (kind == BlockKind::spatial ? window_attention(network, prefix + "window_attn.", stage, normalised)
                                      : channel_attention(network, prefix + "channel_attn.", stage, normalised));
  x = plus_depthwise(network, prefix + "conv2", x);
  return x + network.feed_forward(prefix + "ffn.", network.norm(prefix + "norm2", x), mlp_ratio * stage.width);
}

/// [H, W, C]: the column's embedding beside the row's, plus that of the first and only frame.
Value cell_positions(Network& network, std::int64_t height, std::int64_t width, std::int64_t channels) {
  const std::int64_t half = channels / 2;
  const Value columns = crop(network.table(column_table, channels - half), 0, 0, width);
  const Value rows = unsqueeze(crop(network.table(row_table, half), 0, 0, height), 1);
  const Value grid =
      concat({broadcast_to(columns, {height, width, channels - half}), broadcast_to(rows, {height, width, half})}, 2);
  return grid + entry_of(network.table(temporal_table, channels), 0);
}

Value project_cells(Network& network, const Value& grid) {
  const std::int64_t channels = grid.dim(3), text_width = network.config().text_width;
  const Value placed = grid + cell_positions(network, grid.dim(1), grid.dim(2), channels);
  const Value cells = reshape(placed, {grid.dim(0), -1, channels});
  const Value tokens = concat({mean(cells, 1, true), cells}, 1);
  const Value projection = network.names().is_microsoft()
                               ? transpose(network.weight(projection_name, {channels, text_width}), 0, 1)
                               : network.weight(projection_name, {text_width, channels});
  return network.norm("multi_modal_projector.image_proj_norm", linear(tokens, projection));
}

/// How many cells of the last stage a side of `pixels` gives, each of which needs a row of `table`.
int cells_along(const Config& config, const WeightNames& names, const char* table, int pixels) {
  std::int64_t cells = pixels;
  double cell_pixels = 1;
  for (const VisionStage& stage : config.stages) {
    if (cells > 0) cells = floor_div(cells + 2 * stage.padding - stage.kernel, stage.stride) + 1;
    cell_pixels *= stage.stride;
  }
  PUMICE_CHECK(cells > 0, "the image size has a side of {} pixels, which is too small", pixels);
  PUMICE_CHECK(cells <= names.rows(table), "the image size has a side of {} pixels, but this model takes at most {}",
               pixels, names.rows(table) * cell_pixels);
  return static_cast<int>(cells);
}

}  // namespace

int image_token_count(const Config& config, const WeightNames& names, Size size) {
  const std::int64_t down = cells_along(config, names, row_table, size.height);
  const std::int64_t cells = down * cells_along(config, names, column_table, size.width);
  PUMICE_CHECK(cells < 1 << 24, "the image size {}x{} is too large", size.width, size.height);
  return static_cast<int>(cells) + 1;
}

Value image_tokens(Network& network, const Value& pixels) {
  const std::vector<VisionStage>& stages = network.config().stages;
  PUMICE_CHECK(!stages.empty(), "the config has no vision stages");
  image_token_count(network.config(), network.names(),
                    {static_cast<int>(pixels.dim(2)), static_cast<int>(pixels.dim(1))});
  Value x = pixels;
  for (std::size_t s = 0; s < stages.size(); ++s) {
    x = embed_patches(network, fmt::format("vision_tower.convs.{}.", s), stages[s], x);
    for (int b = 0; b < stages[s].depth; ++b) {
      const std::string unit = fmt::format("vision_tower.blocks.{}.{}.", s, b);
      x = vision_block(network, unit, BlockKind::spatial, stages[s], x);
      x = vision_block(network, unit, BlockKind::channel, stages[s], x);
    }
  }
  return project_cells(network, x);
}

}  // namespace pumice::florence2
