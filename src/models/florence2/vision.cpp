#include "models/florence2/vision.h"

#include <cmath>

#include "core/arithmetic.h"
#include "core/check.h"
#include "models/florence2/layers.h"

// Grids are [B, H, W, C] throughout. Transposes and reshapes become strides, so none of those here moves data.

namespace pumice::florence2 {
namespace {

constexpr int mlp_ratio = 4;
constexpr const char* row_table = "multi_modal_projector.image_position_embed.row_embeddings.weight";
constexpr const char* column_table = "multi_modal_projector.image_position_embed.column_embeddings.weight";
constexpr const char* temporal_table = "multi_modal_projector.visual_temporal_embed.pos_idx_to_embed";

Value convolve(const nn::Scope& layer, const Value& x, std::int64_t width, int kernel, const Conv2dOptions& options) {
  // The config's kernels decide how many tokens an image has, so the checkpoint must agree with them.
  layer.param("weight", {width, nn::any_size, kernel, kernel});
  return transpose(nn::conv2d(layer, transpose(x, {0, 3, 1, 2}), options), {0, 2, 3, 1});
}

Value plus_depthwise(const nn::Scope& layer, const Value& x) {
  return x + convolve(layer, x, x.dim(3), 3, {.padding = 1, .groups = x.dim(3)});
}

Value embed_patches(const nn::Scope& layer, const VisionStage& stage, Value x) {
  if (stage.norm_first) x = nn::layer_norm(layer / "norm", x);
  x = convolve(layer / "conv", x, stage.width, stage.kernel, {.stride = stage.stride, .padding = stage.padding});
  return stage.norm_first ? x : nn::layer_norm(layer / "norm", x);
}

Value attend_packed(const Value& qkv, const AttentionOptions& options = {}) {
  const Value q = entry_of(qkv, 0), k = entry_of(qkv, 1), v = entry_of(qkv, 2);
  return attention(q, k, v, options);
}

Value window_attention(const nn::Scope& layer, const VisionStage& stage, std::int64_t side, const Value& x) {
  const std::int64_t heads = stage.heads, head_width = stage.width / heads;
  const std::int64_t batch = x.dim(0), height = x.dim(1), width = x.dim(2);
  const std::int64_t down = ceil_div(height, side), across = ceil_div(width, side);
  const bool is_padded = height % side != 0 || width % side != 0;

  // Padded cells are not masked: their keys and values are the bias.
  const Value grid = is_padded ? pad(x, {0, 0, 0}, {down * side - height, across * side - width, 0}) : x;
  Value qkv = nn::linear(layer / "qkv", grid, {.width = 3 * stage.width});
  qkv = reshape(qkv, {batch * down, side, across, side, 3, heads, head_width});
  qkv = reshape(transpose(qkv, {4, 0, 2, 5, 1, 3, 6}), {3, batch * down * across, heads, side * side, head_width});

  Value mixed = reshape(attend_packed(qkv), {batch * down, across, heads, side, side, head_width});
  mixed = reshape(transpose(mixed, {0, 3, 1, 4, 2, 5}), grid.shape());
  if (is_padded) mixed = crop(crop(mixed, 1, 0, height), 2, 0, width);
  return nn::linear(layer / "proj", mixed, {.width = stage.width});
}

/// Attention in which a group's channels are the tokens, and the cells their features.
Value channel_attention(const nn::Scope& layer, const VisionStage& stage, const Value& x) {
  const std::int64_t cells = x.dim(1) * x.dim(2);
  Value qkv = nn::linear(layer / "qkv", x, {.width = 3 * stage.width});
  qkv = transpose(reshape(qkv, {x.dim(0), cells, 3, stage.groups, stage.width / stage.groups}), {2, 0, 3, 4, 1});
  const Value mixed = attend_packed(qkv, {.scale = 1 / std::sqrt(static_cast<double>(cells))});
  return nn::linear(layer / "proj", reshape(transpose(mixed, {0, 3, 1, 2}), x.shape()), {.width = stage.width});
}

enum class BlockKind { spatial, channel };

Value vision_block(const nn::Scope& unit, BlockKind kind, const VisionStage& stage, int window, Value x) {
  const nn::Scope block = unit / (kind == BlockKind::spatial ? "spatial_block" : "channel_block");
  x = plus_depthwise(block / "conv1", x);
  const Value normalised = nn::layer_norm(block / "norm1", x);
  x = x + (kind == BlockKind::spatial ? window_attention(block / "window_attn", stage, window, normalised)
                                      : channel_attention(block / "channel_attn", stage, normalised));
  x = plus_depthwise(block / "conv2", x);
  return x + feed_forward(block / "ffn", nn::layer_norm(block / "norm2", x), mlp_ratio * stage.width);
}

/// [H, W, C]: the column's embedding beside the row's, plus that of the first and only frame.
Value cell_positions(const nn::Scope& model, std::int64_t height, std::int64_t width, std::int64_t channels) {
  const std::int64_t half = channels / 2;
  const Value columns = crop(model.param(column_table, {nn::any_size, channels - half}), 0, 0, width);
  const Value rows = unsqueeze(crop(model.param(row_table, {nn::any_size, half}), 0, 0, height), 1);
  const Value grid =
      concat({broadcast_to(columns, {height, width, channels - half}), broadcast_to(rows, {height, width, half})}, 2);
  return grid + entry_of(model.param(temporal_table, {nn::any_size, channels}), 0);
}

Value project_cells(const nn::Scope& model, bool is_microsoft, std::int64_t text_width, const Value& grid) {
  const std::int64_t channels = grid.dim(3);
  const Value placed = grid + cell_positions(model, grid.dim(1), grid.dim(2), channels);
  const Value cells = reshape(placed, {grid.dim(0), -1, channels});
  const Value tokens = concat({mean(cells, 1, true), cells}, 1);
  const nn::Scope projector = model / "multi_modal_projector";
  const Value projected =
      is_microsoft ? linear(tokens, transpose(model.param(projection_name, {channels, text_width}), 0, 1))
                   : nn::linear(projector / "image_projection", tokens, {.width = text_width, .bias = false});
  return nn::layer_norm(projector / "image_proj_norm", projected);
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

Value normalise_pixels(const Config& config, const Value& bytes) {
  std::vector<float> scales, shifts;
  for (int channel = 0; channel < 3; ++channel) {
    scales.push_back(1 / (255 * config.pixel_deviation[channel]));
    shifts.push_back(-config.pixel_mean[channel] / config.pixel_deviation[channel]);
  }
  const Value scale = bytes.graph().constant(Tensor({3}, scales));
  const Value shift = bytes.graph().constant(Tensor({3}, shifts));
  return cast(bytes, DType::f32) * scale + shift;
}

Value image_tokens(const Config& config, const nn::Scope& model, const Value& pixels) {
  PUMICE_CHECK(!config.stages.empty(), "the config has no vision stages");
  const WeightNames names(model.weights());
  image_token_count(config, names, {static_cast<int>(pixels.dim(2)), static_cast<int>(pixels.dim(1))});
  const nn::Scope tower = model / "vision_tower";
  Value x = pixels;
  for (int s = 0; s < std::ssize(config.stages); ++s) {
    const VisionStage& stage = config.stages[s];
    x = embed_patches(tower / "convs" / s, stage, x);
    for (int b = 0; b < stage.depth; ++b) {
      x = vision_block(tower / "blocks" / s / b, BlockKind::spatial, stage, config.window, x);
      x = vision_block(tower / "blocks" / s / b, BlockKind::channel, stage, config.window, x);
    }
  }
  return project_cells(model, names.is_microsoft(), config.text_width, x);
}

}  // namespace pumice::florence2
