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
  // Any other number of subgroups leaves some of a compute unit's SIMDs, or of its shared memory, unused.
  const bool is_even = std::has_single_bit(static_cast<unsigned>(tile.threads / hardware.subgroup));
  return has_registers && is_even && tile.threads <= hardware.max_threads &&
         std::max(staged, sums) <= shared_budget(hardware, tile.threads);
}

constexpr MatmulTile khr_shapes[] = {{128, 128, 32, 0, 64, 32, 2, 0.79, 1.28}, {96, 64, 64, 0, 48, 32, 2, 0.71, 1.04},
                                     {96, 64, 32, 0, 48, 32, 2, 0.42, 1.9},    {64, 64, 64, 0, 32, 32, 2, 0.58, 1.1},
                                     {64, 64, 32, 0, 32, 32, 2, 0.51, 1.3},    {128, 32, 32, 0, 32, 32, 2, 0.35, 1.5},
                                     {32, 64, 64, 0, 16, 32, 2, 0.36, 1.17}};

/// The largest whole number of fragments that is at most `most` and divides `side`, or else 0.
int share_of(int side, int most, int fragment) {
  int share = most / fragment * fragment;
  while (share > 0 && side % share != 0) share -= fragment;
  return share;
}

/// Gives up the second buffer, and then spreads the tile over more subgroups, until it fits.
std::optional<MatmulTile> shrunk_to_fit(MatmulTile tile, const Hardware& hardware) {
  // The shader holds at most 4 x 2 fragments.
  tile.share_m = share_of(tile.m, std::min(tile.share_m, 4 * hardware.fragment_m), hardware.fragment_m);
  tile.share_n = share_of(tile.n, std::min(tile.share_n, 2 * hardware.fragment_n), hardware.fragment_n);
  // A second tile on its way hides the latency that other workgroups would, where few of those run at once.
  tile.ahead = has_few_registers(hardware) || hardware.shared_bytes_each < hardware.shared_bytes ? 1 : 2;
  const int most_stages = tile.stages;
  while (tile.share_m > 0 && tile.share_n > 0) {
    tile.threads = tile.m / tile.share_m * (tile.n / tile.share_n) * hardware.subgroup;
    for (tile.stages = most_stages; tile.stages > 0; --tile.stages) {
      if (fits_khr(tile, hardware)) return tile;
    }
    if (tile.share_m >= tile.share_n) {
      tile.share_m = share_of(tile.m, tile.share_m - 1, hardware.fragment_m);
    } else {
      tile.share_n = share_of(tile.n, tile.share_n - 1, hardware.fragment_n);
    }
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
    return {{128, 128, 64, 256, 0, 0, 4, 0.99}, {160, 128, 64, 256, 0, 0, 4, 1.03}, {96, 64, 64, 128, 0, 0, 4, 0.89},
            {64, 64, 64, 128, 0, 0, 4, 0.74},   {64, 64, 32, 128, 0, 0, 2, 0.72},   {32, 32, 128, 128, 0, 0, 2, 0.37}};
  }
  if (is_half && has_few_registers(hardware)) return {{64, 64, 32, 256, 4, 4, 16, 0.18}};
  if (is_half) return {{64, 64, 32, 128, 8, 4, 16, 0.19}, {32, 64, 32, 128, 4, 4, 16, 0.18}};
  if (has_few_registers(hardware)) return {{64, 64, 32, 256, 4, 4, 8, 0.1}};
  return {{128, 128, 16, 256, 8, 8, 16, 0.14}, {64, 64, 32, 256, 4, 4, 16, 0.1}};
}

}  // namespace

std::string tile_name(const MatmulTile& tile, Tier tier, bool is_half) {
  return fmt::format("{} {} {}x{}x{} by {} threads", to_string(tier), is_half || tier != Tier::portable ? "f16" : "f32",
                     tile.m, tile.n, tile.k, tile.threads);
}

bool is_of_tier(const TileSpeed& speed, Tier tier) { return speed.tile.starts_with(to_string(tier)); }

std::optional<MatmulTile> resident_tile(const Hardware& hardware, std::int64_t channels, std::int64_t filters) {
  if (hardware.tier == Tier::portable || channels % 32 != 0 || filters > 64) return std::nullopt;
  MatmulTile shape = filters > 32 ? MatmulTile{192, 64, 32, 0, 48, 32, 2} : MatmulTile{128, 32, 32, 0, 32, 32, 2};
  if (hardware.is_software) shape = fitting_tiles(hardware, Tier::khr, true)[0];
  const auto fits = [&](const MatmulTile& tile) {
    const std::int64_t cells = (tile.m + resident_halo) * (channels / 8 + 1) + tile.stages * tile.k * (tile.n / 8 + 1);
    return 16 * cells <= shared_budget(hardware, tile.threads);
  };
  std::optional<MatmulTile> tile = shrunk_to_fit(shape, hardware);
  if (tile) tile->stages = shape.stages;  // They hold only weights.
  return tile && fits(*tile) ? tile : std::nullopt;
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
