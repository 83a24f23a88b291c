#pragma once

// What the kernels' encoders share. Each chooses the shader that runs its kernel, and with what.

#include <algorithm>
#include <bit>

#include "backends/vulkan/kernels/table.h"
#include "core/arithmetic.h"

namespace pumice::vulkan {

bool is_matvec(const plan::Matmul& kernel, const Hardware& hardware);
void encode_matvec(Encoder& encoder, const plan::Matmul& kernel);
/// Whether cells of eight elements are aligned in a and b, along whichever axis is adjacent.
bool has_aligned_operands(const plan::Matmul& kernel);

bool is_depthwise(const plan::Conv& kernel);
/// For a convolution with so many filters in a group, each of `depth` weights. A narrower one leaves a tile mostly
/// empty.
bool is_worth_a_product(DType dtype, std::int64_t filters, std::int64_t depth);
bool is_implicit_product(const plan::Conv& kernel);
void encode_implicit_product(Encoder& encoder, const plan::Conv& kernel);

bool has_attention_kernel(const plan::Attention& kernel);
/// For heads that are too deep for tiles, and have at most this many queries and keys.
inline constexpr std::int64_t max_wide_attention_length = 32;
void encode_wide_attention(Encoder& encoder, const plan::Attention& kernel);

inline constexpr int default_threads = 256;

/// The most threads worth giving one workgroup: a power of two.
inline int widest_workgroup(const Hardware& hardware) {
  return hardware.is_software ? default_threads : static_cast<int>(std::bit_floor<unsigned>(hardware.max_threads));
}

inline bool has_few_registers(const Hardware& hardware) { return hardware.registers < 256; }

/// The bytes of shared memory that a workgroup of so many threads may take.
inline std::int64_t shared_budget(const Hardware& hardware, int threads) {
  return std::min(hardware.shared_bytes, threads / hardware.subgroup * hardware.shared_bytes_each);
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

/// Of a [B, H, L, D] view, for lib/rows.glsl; 0 for an absent one.
inline std::array<Word, 5> row_strides(const plan::View& view) {
  if (!view) return {};
  const auto batch = two_dims(view, 0), positions = two_dims(view, 2);
  return {batch[0].stride, batch[1].stride, view.stride(1), positions[0].stride, positions[1].stride};
}

inline std::int64_t row_run(const plan::View& view) { return view.is_flat(2) ? 0 : view.axes[2][1].size; }

/// Of an [N, C, H, W] view; 0 for an absent one.
inline std::array<Word, 4> image_strides(const plan::View& view) {
  if (!view) return {};
  return {view.stride(0), view.stride(1), view.stride(2), view.stride(3)};
}

inline std::array<Word, 2> words(const std::array<std::int64_t, 2>& pair) { return {pair[0], pair[1]}; }

}  // namespace pumice::vulkan
