#include "backends/vulkan/kernels/product.h"

namespace pumice::vulkan {
namespace {

/// How a product is laid over the device.
struct Tiling {
  Tier tier;
  MatmulTile tile;
  std::int64_t parts = 1;  ///< Of K.
};

bool has_half_operands(const Product& product) {
  constexpr auto f16 = static_cast<std::uint32_t>(DType::f16);
  return product.constants.a_type.bits == f16 && product.constants.b_type.bits == f16;
}

std::int64_t tile_count(const Product& product, const MatmulTile& tile) {
  return product.batch * ceil_div(product.m, tile.m) * ceil_div(product.n, tile.n);
}

/// Whether an operand ends within a cell.
bool has_partial_cells(const Product& product) {
  const auto is_partial = [&](Word form, std::int64_t rows) {
    return form.bits < form_windows && (form.bits == form_columns ? rows : product.k) % 8 != 0;
  };
  return is_partial(product.constants.a_form, product.m) || is_partial(product.constants.b_form, product.n);
}

/// Whether loads must check their bounds. The NV tier then checks every one, and cannot move an edge tile inwards if
/// it is larger than the result or would lose its alignment.
bool is_ragged(const Product& product, const Tiling& tiling) {
  const bool overhangs = product.m < tiling.tile.m || product.n < tiling.tile.n || has_partial_cells(product);
  return product.k % tiling.tile.k != 0 || (tiling.tier == Tier::nv && overhangs);
}

/// In picoseconds, with constants fitted to the products of common networks on an H200. Large tiles read the least
/// memory, and small tiles and parts of K keep every compute unit busy. The time is that of the unit with the most
/// tiles.
double estimated_time(const Product& product, const Tiling& tiling, const Hardware& hardware) {
  constexpr double second_launch = 1.7e6, each_partial_sum = 1.2, bounds_checks = 1.4;
  const MatmulTile& tile = tiling.tile;
  // A tile's start and end take as long as this much of K. Each step of K also waits for what its loads do not hide.
  const double epilogue_depth = tiling.tier == Tier::nv ? 250 : tiling.tier == Tier::khr ? 4.5 * tile.k : 50;
  const double step_latency = tiling.tier == Tier::nv ? 3e5 : tile.ahead > 1 ? 6e4 : 2e5;
  const double speed = tile.speed * (product.constants.a_form.bits >= form_windows ? tile.window_gain : 1);
  const auto turns = static_cast<double>(ceil_div(tile_count(product, tile) * tiling.parts, hardware.compute_units));
  const auto steps = static_cast<double>(ceil_div(product.k, tiling.parts * tile.k));
  const double tiles = turns * tile.m * tile.n * (steps * tile.k + epilogue_depth) / speed + steps * step_latency;
  const auto sums = static_cast<double>(product.batch * product.m * product.n * tiling.parts);
  return tiles * (tiling.tier == Tier::nv && is_ragged(product, tiling) ? bounds_checks : 1) +
         (tiling.parts == 1 ? 0 : second_launch + each_partial_sum * sums);
}

/// The most parts, up to `wanted`, that each have some of K.
std::int64_t nonempty_parts(const Product& product, const MatmulTile& tile, std::int64_t wanted) {
  const std::int64_t steps = ceil_div(product.k, tile.k);
  return ceil_div(steps, ceil_div(steps, wanted));
}

bool is_tuned(const Hardware& hardware, Tier tier) {
  return std::ranges::any_of(hardware.tile_speeds, [&](const TileSpeed& speed) { return is_of_tier(speed, tier); });
}

Tiling choose_tiling(Product product, const Hardware& hardware) {
  // Texts of about one length get one tile, so that a longer prompt compiles no new pipeline.
  if (product.m > 512 && product.m <= 1024) product.m = round_up(product.m, 256) - 128;
  const bool is_half = has_half_operands(product);
  Tier tier = is_half ? std::min(hardware.tier, product.suits_nv ? Tier::nv : Tier::khr) : Tier::portable;
  if (tier != Tier::portable && matmul_tiles(hardware, tier, is_half).empty()) tier = Tier::portable;
  if (hardware.forced_tile && tier == hardware.tier) return {tier, *hardware.forced_tile};
  // A larger result keeps the device busy by itself, and its partial sums would take much memory.
  const bool may_split = product.batch * product.m * product.n <= std::int64_t{2048} * hardware.compute_units;
  std::vector<Tiling> candidates;
  const auto offer_tiles = [&](Tier of) {
    for (const MatmulTile& tile : matmul_tiles(hardware, of, is_half && hardware.packs_f16)) {
      for (const std::int64_t parts : {1, 2, 3, 4, 6, 8, 12, 16}) {
        if (parts == 1 || may_split) candidates.push_back({of, tile, nonempty_parts(product, tile, parts)});
      }
    }
  };
  offer_tiles(tier);
  // The KHR tier's tiles win where K is short or the tiles are few. But speeds from two GPUs do not compare.
  if (tier == Tier::nv && is_tuned(hardware, Tier::nv) == is_tuned(hardware, Tier::khr)) offer_tiles(Tier::khr);
  return std::ranges::min(candidates, {},
                          [&](const Tiling& tiling) { return estimated_time(product, tiling, hardware); });
}

const Module* product_variant(const Product& product, Tier tier, const Hardware& hardware) {
#ifdef PUMICE_COOPERATIVE_SHADERS
  if (tier == Tier::nv) return &shaders::Matmul::nv;
  if (tier == Tier::khr) return &shaders::Matmul::khr;
#endif
  return tier == Tier::portable && has_half_operands(product) && hardware.packs_f16 ? &shaders::Matmul::half : nullptr;
}

void launch_tiles(Encoder& encoder, Product product, const Tiling& tiling) {
  const Hardware& hardware = encoder.hardware();
  const MatmulTile& tile = tiling.tile;
  shaders::Matmul::Constants& constants = product.constants;
  constants.threads = tile.threads;
  constants.tile_m = tile.m;
  constants.tile_n = tile.n;
  constants.tile_k = tile.k;
  constants.ragged = is_ragged(product, tiling);
  constants.partial_cells = has_partial_cells(product);
  constants.stages = tile.stages;
  // Each tile on its way means one load past the end, which a short K does not repay.
  constants.ahead = product.k > std::int64_t{6} * tile.k * tiling.parts ? tile.ahead : 1;
  constants.share_m = tile.share_m;
  constants.share_n = tile.share_n;
  constants.fragment_m = hardware.fragment_m;
  constants.fragment_n = hardware.fragment_n;
  constants.fragment_k = hardware.fragment_k;
  const int inner_trips = tiling.tier == Tier::portable ? tile.k / tile.stages : 0;
  encoder.launch<shaders::Matmul>(constants, product.params,
                                  {.groups = tile_count(product, tile),
                                   .loop_trips = ceil_div(product.k, tile.k * tiling.parts) * (2 + inner_trips),
                                   .variant = product_variant(product, tiling.tier, hardware),
                                   .epilogue = &product.epilogue,
                                   .layers = tiling.parts});
}

/// Each part of K stores plain f32 sums, and a second launch adds them and applies the epilogue.
void launch_in_parts(Encoder& encoder, const Product& whole, const Tiling& tiling) {
  const std::int64_t pitch = round_up(whole.n, 8), plane = whole.m * pitch;
  const plan::Epilogue none;
  Product part{whole.batch, whole.m, whole.n, whole.k, none, whole.constants, whole.params};
  part.constants.out_type = DType::f32;
  part.constants.residual_type = part.constants.a_type;
  part.constants.out_aligned = whole.n % 8 == 0;
  part.constants.has_bias = part.constants.has_residual = false;
  part.constants.phases = 0;
  part.params.result = encoder.scratch(tiling.parts * whole.batch * plane * sizeof(float));
  part.params.overflow = {};
  part.params.result_stride = pitch;
  part.params.result_batch = {whole.params.batch_sizes[1].bits * plane, plane};
  part.params.scale = 1;
  launch_tiles(encoder, part, tiling);

  const MatmulTile tile{.m = default_threads / 16, .n = 64, .k = 8, .threads = default_threads};
  const shaders::Matmul::Constants& finish = whole.constants;
  shaders::Matmul::Params params = whole.params;
  params.a = part.params.result;
  params.a_stride = pitch;
  encoder.launch<shaders::Matmul>({.tile_m = tile.m,
                                   .tile_n = tile.n,
                                   .out_type = finish.out_type,
                                   .residual_type = finish.residual_type,
                                   .a_form = finish.a_form.bits >= form_windows ? form_windows : form_rows,
                                   .out_aligned = finish.out_aligned,
                                   .has_bias = finish.has_bias,
                                   .has_residual = finish.has_residual,
                                   .stages = tiling.parts,
                                   .phases = finish.phases},
                                  params,
                                  {.groups = tile_count(whole, tile),
                                   .variant = &shaders::Matmul::sum,
                                   .phase = "sum",
                                   .epilogue = &whole.epilogue});
}

bool is_thin(const Product& product) {
  const shaders::Matmul::Constants& constants = product.constants;
  return (product.k == 8 || product.k == 16) && constants.a_form.bits == form_rows && constants.a_aligned.bits &&
         constants.b_aligned.bits && constants.out_aligned.bits;
}

void launch_thin(Encoder& encoder, Product product) {
  constexpr int columns = 128;
  const int rows_each = encoder.hardware().subgroup >= 32 ? 8 : 4;  // Narrower subgroups come with fewer registers.
  const MatmulTile tile{.m = default_threads * 4 / columns * rows_each, .n = columns};
  product.constants.tile_m = tile.m;
  product.constants.tile_n = tile.n;
  product.constants.tile_k = product.k;
  product.constants.share_m = rows_each;
  encoder.launch<shaders::Matmul>(
      product.constants, product.params,
      {.groups = tile_count(product, tile), .variant = &shaders::Matmul::thin, .epilogue = &product.epilogue});
}

void complete_params(Encoder& encoder, Product& product) {
  const plan::Epilogue& epilogue = product.epilogue;
  product.constants.residual_type = epilogue.residual ? Word(epilogue.residual.dtype) : product.constants.a_type;
  product.constants.has_bias = bool(epilogue.bias);
  product.constants.has_residual = bool(epilogue.residual);
  shaders::Matmul::Params& params = product.params;
  params.bias = encoder.pointer(epilogue.bias);
  params.residual = encoder.pointer(epilogue.residual);
  params.overflow = encoder.overflow_flag();
  params.m = product.m;
  params.n = product.n;
  params.k = product.k;
  params.scale = epilogue.scale;
}

}  // namespace

void encode_product(Encoder& encoder, Product product, const MatmulTile& tile) {
  complete_params(encoder, product);
  launch_tiles(encoder, product, {Tier::khr, tile});
}

void encode_product(Encoder& encoder, Product product) {
  complete_params(encoder, product);
  if (is_thin(product)) return launch_thin(encoder, product);
  const Tiling tiling = choose_tiling(product, encoder.hardware());
  tiling.parts > 1 ? launch_in_parts(encoder, product, tiling) : launch_tiles(encoder, product, tiling);
}

}  // namespace pumice::vulkan
