#include "shaders/matmul.h"

#include "backends/vulkan/kernels/kernels.h"

namespace pumice::vulkan {
namespace {

using plan::View;

/// The fastest tier that can take these operands.
Tier tier_for(const plan::Matmul& kernel, const Hardware& hardware) {
  if (kernel.a.dtype != DType::f16 || kernel.b.dtype != DType::f16 || !all_aligned({&kernel.a, &kernel.b}, 8)) {
    return Tier::portable;
  }
  const plan::Epilogue& epilogue = kernel.epilogue;
  const bool suits_nv = kernel.out.dtype != DType::bf16 &&
                        (!epilogue.residual || epilogue.residual.dtype == DType::f16) &&
                        std::ranges::all_of(std::array{&kernel.out, &epilogue.residual, &epilogue.bias},
                                            [](const View* view) { return view->offset % 8 == 0; });
  return std::min(hardware.tier, suits_nv ? Tier::nv : Tier::khr);
}

std::int64_t tile_count(const plan::Matmul& kernel, const MatmulTile& tile) {
  return kernel.out.size(0) * ceil_div(kernel.out.size(1), tile.m) * ceil_div(kernel.out.size(2), tile.n);
}

/// Whether loads must check their bounds. The NV tier then checks every one, and also for a tile larger than the
/// result.
bool is_ragged(const plan::Matmul& kernel, const MatmulTile& tile, Tier tier) {
  const bool overhangs = kernel.out.size(1) < tile.m || kernel.out.size(2) < tile.n;
  return kernel.a.size(2) % tile.k != 0 || (tier == Tier::nv && overhangs);
}

/// Large tiles read the least memory, and small ones keep every compute unit busy. The time is that of the unit with
/// the most tiles.
MatmulTile choose_tile(const plan::Matmul& kernel, const Hardware& hardware, Tier tier) {
  if (hardware.forced_tile && tier == hardware.tier) return *hardware.forced_tile;
  return std::ranges::min(matmul_tiles(hardware, tier), {}, [&](const MatmulTile& tile) {
    const std::int64_t turns = ceil_div(tile_count(kernel, tile), hardware.compute_units);
    const int checks = tier == Tier::nv && is_ragged(kernel, tile, tier) ? 2 : 1;
    return static_cast<double>(turns * tile.m * tile.n * checks) / tile.speed;
  });
}

const Module* matmul_variant([[maybe_unused]] Tier tier) {
#ifdef PUMICE_COOPERATIVE_SHADERS
  if (tier == Tier::nv) return &shaders::Matmul::nv;
  if (tier == Tier::khr) return &shaders::Matmul::khr;
#endif
  return nullptr;
}

std::array<Word, 2> batch_strides(const View& view) {
  const auto dims = two_dims(view, 0);
  return {dims[0].stride, dims[1].stride};
}

/// Whether the tile's registers, loads and shared memory suit the hardware.
bool fits_khr(const MatmulTile& tile, const Hardware& hardware) {
  const int lines = tile.threads / (tile.k / 8);
  const std::int64_t staged = std::int64_t{tile.stages} * (tile.m + tile.n) * (2 * tile.k + 16);
  const std::int64_t sums =
      std::int64_t{tile.threads} / hardware.subgroup * hardware.fragment_m * (4 * tile.share_n + 16);
  const int sums_each = tile.share_m * tile.share_n / hardware.subgroup;
  return tile.threads <= hardware.max_threads && lines > 0 && tile.m % lines == 0 && tile.n % lines == 0 &&
         std::max(staged, sums) <= hardware.shared_bytes && sums_each <= 128;
}

}  // namespace

std::vector<MatmulTile> matmul_tiles(const Hardware& hardware, Tier tier) {
  if (hardware.is_software) {
    if (tier == Tier::portable) return {{.m = 64, .n = 64, .k = 16, .threads = 256, .stages = 2}};
    return {{.m = 32, .n = 32, .k = 16, .threads = 4 * hardware.subgroup, .share_m = 16, .share_n = 16}};
  }
  if (tier == Tier::portable) {
    return {{.m = 128, .n = 128, .k = 16, .threads = 256, .stages = 16},
            {.m = 64, .n = 64, .k = 32, .threads = 256, .stages = 16, .speed = 0.7}};
  }
  if (tier == Tier::nv) {
    return {{.m = 128, .n = 128, .k = 64, .threads = 256, .stages = 4},
            {.m = 160, .n = 128, .k = 64, .threads = 256, .stages = 4, .speed = 1.05},
            {.m = 96, .n = 64, .k = 64, .threads = 128, .stages = 4, .speed = 0.8},
            {.m = 64, .n = 64, .k = 128, .threads = 128, .stages = 2, .speed = 0.55},
            {.m = 32, .n = 64, .k = 128, .threads = 128, .stages = 2, .speed = 0.45},
            {.m = 32, .n = 32, .k = 128, .threads = 128, .stages = 2, .speed = 0.3}};
  }
  std::vector<MatmulTile> tiles;
  for (MatmulTile tile : {MatmulTile{128, 128, 32, 0, 64, 32, 2, 1.0}, MatmulTile{64, 64, 64, 0, 32, 32, 2, 0.5},
                          MatmulTile{32, 64, 128, 0, 16, 16, 1, 0.45}}) {
    // The shader holds at most 4 x 2 fragments.
    tile.share_m = std::min(tile.share_m, 4 * hardware.fragment_m);
    tile.share_n = std::min(tile.share_n, 2 * hardware.fragment_n);
    tile.threads = tile.m / tile.share_m * (tile.n / tile.share_n) * hardware.subgroup;
    if (!fits_khr(tile, hardware)) tile.stages = 1;
    if (fits_khr(tile, hardware)) tiles.push_back(tile);
  }
  return tiles;
}

void encode(Encoder& encoder, const plan::Matmul& kernel) {
  if (is_matvec(kernel)) return encode_matvec(encoder, kernel);
  const Hardware& hardware = encoder.hardware();
  const plan::Epilogue& epilogue = kernel.epilogue;
  const std::int64_t m = kernel.a.size(1), n = kernel.b.size(1), k = kernel.a.size(2);
  Tier tier = tier_for(kernel, hardware);
  if (matmul_tiles(hardware, tier).empty()) tier = Tier::portable;
  const MatmulTile tile = choose_tile(kernel, hardware, tier);

  const shaders::Matmul::Constants constants{
      .threads = tile.threads,
      .tile_m = tile.m,
      .tile_n = tile.n,
      .tile_k = tile.k,
      .a_type = kernel.a.dtype,
      .b_type = kernel.b.dtype,
      .out_type = kernel.out.dtype,
      .residual_type = epilogue.residual ? epilogue.residual.dtype : kernel.a.dtype,
      .activation = activation_code(epilogue),
      .in_aligned = all_aligned({&kernel.a, &kernel.b}, 8),
      .out_aligned = all_aligned({&kernel.out, &epilogue.residual, &epilogue.bias}, 8) && n % 8 == 0,
      .ragged = is_ragged(kernel, tile, tier),
      .has_bias = bool(epilogue.bias),
      .has_residual = bool(epilogue.residual),
      .stages = tile.stages,
      .fragment_m = hardware.fragment_m,
      .fragment_n = hardware.fragment_n,
      .fragment_k = hardware.fragment_k,
      .share_m = tile.share_m,
      .share_n = tile.share_n};
  const auto batch = two_dims(kernel.out, 0);
  const int inner_trips = tier == Tier::portable ? tile.k / tile.stages : 0;
  encoder.launch<shaders::Matmul>(
      constants,
      {encoder.pointer(kernel.a),
       encoder.pointer(kernel.b),
       encoder.pointer(kernel.out),
       encoder.pointer(epilogue.bias),
       encoder.pointer(epilogue.residual),
       encoder.overflow_flag(),
       m,
       n,
       k,
       kernel.a.stride(1),
       kernel.b.stride(1),
       kernel.out.stride(1),
       epilogue.residual ? epilogue.residual.stride(1) : 0,
       {batch[0].size, batch[1].size},
       batch_strides(kernel.a),
       batch_strides(kernel.b),
       batch_strides(kernel.out),
       batch_strides(epilogue.residual),
       epilogue.scale,
       epilogue.alpha},
      {tile_count(kernel, tile), ceil_div(k, tile.k) * (2 + inner_trips), matmul_variant(tier)});
}

}  // namespace pumice::vulkan
