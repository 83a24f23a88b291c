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

/// The tiles that a tier can run on this hardware, for f16 operands or others.
std::vector<MatmulTile> matmul_tiles(const Hardware& hardware, Tier tier, bool is_half);
/// What a `TileSpeed` calls one of them.
std::string tile_name(const MatmulTile& tile, Tier tier, bool is_half);

}  // namespace pumice::vulkan
