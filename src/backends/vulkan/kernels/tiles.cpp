// The tiles of each tier. `pumice-bench tiles` measures them.

#include <fmt/core.h>

#include "backends/vulkan/kernels/product.h"

namespace pumice::vulkan {
namespace {

/// Whether the tile's registers and shared memory suit the hardware, whichever way its operands lie.
bool fits_khr(const MatmulTile& tile, const Hardware& hardware) {
  const auto cells = [&](int side) { return std::max(side * (tile.k / 8 + 1), tile.k * (side / 8 + 1)); };
  const std::int64_t staged = std::int64_t{16} * tile.stages * (cells(tile.m) + cells(tile.n));
  const std::int64_t sums =
      std::int64_t{tile.threads} / hardware.subgroup * hardware.fragment_m * (4 * tile.share_n + 16);
  const int sums_each = tile.share_m * tile.share_n / hardware.subgroup;
  const int loads_each = (tile.m + tile.n) * tile.k / 8 / tile.threads;
  // The operands' fragments take as many registers as the sums, and each load in flight takes six.
  const bool has_registers = has_few_registers(hardware) ? sums_each <= 16 && loads_each <= 4 : sums_each <= 64;
  return has_registers && tile.threads <= hardware.max_threads &&
         std::max(staged, sums) <= shared_budget(hardware, tile.threads);
}

constexpr MatmulTile khr_shapes[] = {{128, 128, 32, 0, 64, 32, 2, 1.03}, {256, 64, 32, 0, 64, 32, 1, 0.69},
                                     {128, 64, 32, 0, 32, 32, 2, 0.61},  {256, 32, 32, 0, 64, 32, 2, 0.5},
                                     {64, 64, 64, 0, 32, 32, 2, 0.5},    {32, 64, 128, 0, 16, 16, 1, 0.35}};

/// Gives up the second buffer, and then spreads the tile over more subgroups, until it fits.
std::optional<MatmulTile> shrunk_to_fit(MatmulTile tile, const Hardware& hardware) {
  // The shader holds at most 4 x 2 fragments.
  tile.share_m = std::min(tile.share_m, 4 * hardware.fragment_m);
  tile.share_n = std::min(tile.share_n, 2 * hardware.fragment_n);
  const int most_stages = tile.stages;
  while (tile.share_m >= hardware.fragment_m && tile.share_n >= hardware.fragment_n) {
    tile.threads = tile.m / tile.share_m * (tile.n / tile.share_n) * hardware.subgroup;
    for (tile.stages = most_stages; tile.stages > 0; --tile.stages) {
      if (fits_khr(tile, hardware)) return tile;
    }
    (tile.share_m >= tile.share_n ? tile.share_m : tile.share_n) /= 2;
  }
  return std::nullopt;
}

std::vector<MatmulTile> khr_tiles(const Hardware& hardware) {
  std::vector<MatmulTile> tiles;
  for (const MatmulTile& shape : khr_shapes) {
    if (const std::optional<MatmulTile> tile = shrunk_to_fit(shape, hardware)) tiles.push_back(*tile);
  }
  return tiles;
}

std::vector<MatmulTile> fitting_tiles(const Hardware& hardware, Tier tier, bool is_half) {
  if (hardware.is_software) {
    if (tier == Tier::portable) return {{64, 64, 16, 256, 4, 4, 8}};
    return {{32, 32, 16, 4 * hardware.subgroup, 16, 16}};
  }
  if (tier == Tier::khr) return khr_tiles(hardware);
  if (tier == Tier::nv) {
    return {{128, 128, 64, 256, 0, 0, 4, 0.91}, {160, 128, 64, 256, 0, 0, 4, 0.94}, {96, 64, 64, 128, 0, 0, 4, 0.85},
            {64, 64, 64, 128, 0, 0, 4, 0.77},   {64, 64, 32, 128, 0, 0, 2, 0.76},   {32, 32, 128, 128, 0, 0, 2, 0.42},
            {16, 64, 128, 128, 0, 0, 2, 0.25}};
  }
  if (is_half) return {{64, 64, 32, 256, 4, 4, 16, 0.14}};
  if (has_few_registers(hardware)) return {{64, 64, 32, 256, 4, 4, 8, 0.1}};
  return {{128, 128, 16, 256, 8, 8, 16, 0.14}, {64, 64, 32, 256, 4, 4, 16, 0.1}};
}

}  // namespace

std::string tile_name(const MatmulTile& tile, Tier tier, bool is_half) {
  return fmt::format("{} {} {}x{}x{} by {} threads", to_string(tier), is_half || tier != Tier::portable ? "f16" : "f32",
                     tile.m, tile.n, tile.k, tile.threads);
}

std::vector<MatmulTile> matmul_tiles(const Hardware& hardware, Tier tier, bool is_half) {
  std::vector<MatmulTile> tiles = fitting_tiles(hardware, tier, is_half), measured;
  if (hardware.tile_speeds.empty()) return tiles;
  for (MatmulTile tile : tiles) {
    const auto found = std::ranges::find(hardware.tile_speeds, tile_name(tile, tier, is_half), &TileSpeed::tile);
    if (found == hardware.tile_speeds.end()) return tiles;  // One GPU's speeds do not compare with another's.
    tile.speed = found->gflops / 2000 / hardware.compute_units;
    if (tile.speed > 0) measured.push_back(tile);
  }
  return measured;
}

}  // namespace pumice::vulkan
