#pragma once

// The tiled product behind matmuls and wide convolutions.

#include "backends/vulkan/kernels/kernels.h"
#include "shaders/matmul.h"

namespace pumice::vulkan {

/// What a cell of eight elements is. From `form_windows` on, the rows of `a` are a convolution's windows.
enum OperandForm {
  form_rows,      ///< Adjacent entries of a row.
  form_columns,   ///< Adjacent entries of a column.
  form_windows,   ///< Eight adjacent channels of one tap.
  form_planes,    ///< Eight channels of one tap, a plane apart.
  form_elements,  ///< Eight entries that may belong to different taps.
  form_runs,      ///< One channel and tap of eight windows, which are adjacent in an aligned line of f16.
  form_spans,     ///< One channel of eight taps, likewise adjacent.
};

/// A product whose tier and tile are yet to be chosen.
struct Product {
  std::int64_t batch, m, n, k;
  const plan::Epilogue& epilogue;
  /// The types, forms and alignments of the operands.
  shaders::Matmul::Constants constants;
  /// The operands and their strides.
  shaders::Matmul::Params params;
  /// Whether tensor addressing reaches every operand.
  bool suits_nv = false;
};

void encode_product(Encoder& encoder, Product product);
/// On the KHR tier, with this tile.
void encode_product(Encoder& encoder, Product product, const MatmulTile& tile);

/// The tiles that a tier can run on this hardware, for f16 operands or others.
std::vector<MatmulTile> matmul_tiles(const Hardware& hardware, Tier tier, bool is_half);
/// For a 1-D convolution that stages its input once for all taps; nothing if that does not fit.
std::optional<MatmulTile> resident_tile(const Hardware& hardware, std::int64_t channels, std::int64_t filters);
/// The most rows that its windows may reach past the tile.
inline constexpr int resident_halo = 64;
/// What a `TileSpeed` calls one of them.
std::string tile_name(const MatmulTile& tile, Tier tier, bool is_half);
bool is_of_tier(const TileSpeed& speed, Tier tier);

}  // namespace pumice::vulkan
