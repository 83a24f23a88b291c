#include "backends/vulkan/tuning.h"

#include <pumice/ops.h>

#include <chrono>
#include <cmath>
#include <numeric>
#include <sstream>

#include "backends/vulkan/cache_file.h"
#include "backends/vulkan/kernels/product.h"
#include "backends/vulkan/self_check.h"
#include "core/check.h"

namespace pumice::vulkan {
namespace {

std::string tuning_path(const Adapter& adapter, const DeviceOptions& options, Tier tier) {
  return cache_path(adapter, options, "tiles-" + to_string(tier));
}

/// Each line of the file is a whole number of MFLOP/s, and a tile's name.
std::vector<TileSpeed> kept_speeds(const Adapter& adapter, const DeviceOptions& options, Tier tier) {
  std::istringstream lines(read_cache_file(tuning_path(adapter, options, tier), findings_identity(adapter)));
  lines.imbue(std::locale::classic());
  std::vector<TileSpeed> speeds;
  std::string tile;
  for (std::int64_t mflops = 0; std::getline(lines >> mflops >> std::ws, tile);)
    speeds.push_back({tile, static_cast<double>(mflops) / 1000});
  return speeds;
}

std::optional<double> best_speed(const std::vector<TileSpeed>& speeds, Tier tier) {
  std::optional<double> best;
  for (const TileSpeed& speed : speeds) {
    if (is_of_tier(speed, tier)) best = std::max(best.value_or(0), speed.gflops);
  }
  return best;
}

/// A product large enough to fill a GPU, whose sides are multiples of every tile's.
class TrialProduct {
 public:
  TrialProduct(const Device& device, DType dtype)
      : rows_(device.info().is_gpu ? 3840 : 128),
        columns_(device.info().is_gpu ? 2048 : 128),
        depth_(device.info().is_gpu ? 1024 : 128),
        a_(device, scattered_halves({rows_, depth_}, 1).to(dtype)),
        b_(device, scattered_halves({columns_, depth_}, 2).to(dtype)) {
    const Value a = graph_.input("a", dtype, a_.type().shape), b = graph_.input("b", dtype, b_.type().shape);
    graph_.output("y", linear(a, b));
    const std::vector<float> left = a_.read().to_vector<float>(), right = b_.read().to_vector<float>();
    for (std::int64_t at = 0; at < rows_ * columns_; at += sample_step) {
      const auto row = left.begin() + at / columns_ * depth_, column = right.begin() + at % columns_ * depth_;
      samples_.push_back(std::inner_product(row, row + depth_, column, 0.0));
    }
  }

  /// With whichever tile is forced. 0 if the answer is wrong, or the driver fails to compile it.
  std::int64_t mflops() const {
    std::optional<Session> session;
    try {
      session.emplace(compile(graph_, a_.device()));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::device) throw;
      return 0;
    }
    session->bind("a", a_);
    session->bind("b", b_);
    session->submit();
    const std::vector<float> y = session->tensor("y").read().to_vector<float>();
    for (std::size_t i = 0; i < samples_.size(); ++i) {
      if (!(std::abs(y[i * sample_step] - samples_[i]) <= 0.01 * std::sqrt(depth_))) return 0;
    }
    // The short batches bring the clocks up.
    for (int runs = 1;; runs *= 2) {
      const auto start = std::chrono::steady_clock::now();
      session->submit(runs);
      session->wait();
      const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
      if (time.count() >= 1e5) return 1 + std::llround(2.0 * runs * rows_ * columns_ * depth_ / time.count());
    }
  }

 private:
  static constexpr std::int64_t sample_step = 1021;  ///< A prime, so that the samples fall all over a tile.
  std::int64_t rows_, columns_, depth_;
  DeviceTensor a_, b_;
  Graph graph_{"tuning"};
  std::vector<double> samples_;
};

}  // namespace

void load_tuning(Adapter& adapter, const DeviceOptions& options) {
  std::vector<TileSpeed>& speeds = adapter.hardware.tile_speeds;
  for (const Tier tier : adapter.info.tiers)
    std::ranges::move(kept_speeds(adapter, options, tier), std::back_inserter(speeds));
  const std::optional<double> portable = best_speed(speeds, Tier::portable), khr = best_speed(speeds, Tier::khr);
  if (!portable || !khr) return;
  adapter.quirks.slow_khr_tier = *khr < *portable;
  adapter.info.note = *khr < *portable ? "tuning found the portable tier the fastest" : "";
}

void tune(const std::shared_ptr<VulkanBackend>& backend, const DeviceOptions& options) {
  const Hardware& hardware = backend->hardware();
  const Tier tier = hardware.tier;
  std::vector<TileSpeed> speeds = hardware.tile_speeds;
  std::erase_if(speeds, [&](const TileSpeed& speed) { return is_of_tier(speed, tier); });
  backend->mutable_hardware().tile_speeds.clear();
  backend->keep_to_tier(true);

  std::string lines;
  for (const bool is_half : {true, false}) {
    // The portable tier has tiles for f16 only where it has f16 arithmetic, and no other tier has any for f32.
    if (tier == Tier::portable ? is_half && !hardware.packs_f16 : !is_half) continue;
    const TrialProduct product(Device(backend), is_half ? DType::f16 : DType::f32);
    bool any_works = false;
    for (const MatmulTile& tile : matmul_tiles(hardware, tier, is_half)) {
      backend->force_tile(tile);
      const std::int64_t mflops = product.mflops();
      any_works |= mflops > 0;
      speeds.push_back({tile_name(tile, tier, is_half), static_cast<double>(mflops) / 1000});
      lines += fmt::format("{} {}\n", mflops, speeds.back().tile);
    }
    if (!any_works && tier == Tier::portable) fail(ErrorKind::device, "Vulkan: no matmul tile gives the right answer");
  }

  const Adapter& adapter = backend->context().adapter;
  write_cache_file(tuning_path(adapter, options, tier), findings_identity(adapter), lines);
  backend->force_tile({});
  backend->keep_to_tier(options.tier != Tier::automatic);
  backend->mutable_hardware().tile_speeds = std::move(speeds);
}

}  // namespace pumice::vulkan
