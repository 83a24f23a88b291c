#pragma once

// For each kernel of a plan: which shader runs it, and with what.

#include <algorithm>
#include <bit>

#include "backends/vulkan/encoder.h"
#include "core/arithmetic.h"

namespace pumice::vulkan {

void encode(Encoder& encoder, const plan::Elementwise& kernel);
void encode(Encoder& encoder, const plan::Reduce& kernel);
void encode(Encoder& encoder, const plan::Matmul& kernel);
void encode(Encoder& encoder, const plan::Conv& kernel);
void encode(Encoder& encoder, const plan::LayerNorm& kernel);
void encode(Encoder& encoder, const plan::Softmax& kernel);
void encode(Encoder& encoder, const plan::Attention& kernel);
void encode(Encoder& encoder, const plan::CachedAttention& kernel);
void encode(Encoder& encoder, const plan::SearchStep& kernel);
void encode(Encoder& encoder, const plan::Interpolate& kernel);
void encode(Encoder& encoder, const plan::CrossEntropy& kernel);

bool is_matvec(const plan::Matmul& kernel);
void encode_matvec(Encoder& encoder, const plan::Matmul& kernel);
/// The tiles that the hardware's tier can run.
std::vector<MatmulTile> matmul_tiles(const Hardware& hardware, Tier tier);

bool is_depthwise(const plan::Conv& kernel);

inline constexpr std::int64_t max_tiled_attention_depth = 256;
inline constexpr std::int64_t max_wide_attention_length = 32;
inline constexpr int max_search_beams = 16;
bool has_attention_kernel(const plan::Attention& kernel);
bool fits_decode_attention(std::int64_t depth, const Hardware& hardware);

inline constexpr int default_threads = 256;

/// The most threads worth giving one workgroup: a power of two.
inline int widest_workgroup(const Hardware& hardware) {
  return hardware.is_software ? default_threads : static_cast<int>(std::bit_floor<unsigned>(hardware.max_threads));
}

/// The power of two, from `least` to `most`, that leaves each member of a team about `each` of `items`.
inline int team_for(std::int64_t items, std::int64_t each, int least = 1, int most = default_threads) {
  const auto wanted = std::bit_ceil(static_cast<std::uint64_t>(ceil_div(items, each)));
  return static_cast<int>(std::clamp<std::uint64_t>(wanted, least, most));
}

/// Whether each view that is present allows aligned accesses of `elements` along its last axis.
inline bool all_aligned(std::initializer_list<const plan::View*> views, std::int64_t elements) {
  return std::ranges::all_of(views, [&](const plan::View* view) {
    return !*view || (view->is_unit(view->rank() - 1) && view->is_aligned(elements));
  });
}

/// An axis of one or two dims as exactly two; an absent view gives strides of 0.
inline std::array<plan::Dim, 2> two_dims(const plan::View& view, int axis) {
  if (!view) return {};
  const plan::Axis& dims = view.axes[axis];
  return {dims.size() > 1 ? dims[0] : plan::Dim{}, dims.back()};
}

/// For a shader's ACTIVATION.
inline ir::Op activation_code(const plan::Epilogue& epilogue) { return epilogue.activation.value_or(ir::Op::input); }

}  // namespace pumice::vulkan
