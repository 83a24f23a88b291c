#include "shaders/prefetch.h"

#include "backends/vulkan/kernels/kernels.h"

namespace pumice::vulkan {
namespace {

using plan::View;

/// Attention over a few heads occupies a few compute units, and leaves the memory bus idle.
bool leaves_device_idle(const plan::Kernel& kernel, const Hardware& hardware) {
  const auto is_small = [&](const View& q) {
    return 2 * q.elements() / q.size(q.rank() - 1) <= hardware.compute_units;
  };
  if (const auto* cached = std::get_if<plan::CachedAttention>(&kernel)) return is_small(cached->q);
  const auto* attention = std::get_if<plan::Attention>(&kernel);
  return attention != nullptr && is_small(attention->q);
}

/// The large operands of a latency-bound kernel that nothing in the plan writes.
std::vector<View> streamed_by(const plan::Kernel& kernel, const plan::Plan& plan) {
  std::vector<View> views;
  if (const auto* matmul = std::get_if<plan::Matmul>(&kernel); matmul != nullptr && is_matvec(*matmul))
    views = {matmul->b};
  if (const auto* attention = std::get_if<plan::Attention>(&kernel)) views = {attention->k, attention->v};
  std::erase_if(views, [&](const View& view) {
    return plan.storages[view.storage].kind == plan::Storage::Kind::temporary || !view.is_contiguous() ||
           view.offset % 8 != 0;
  });
  return views;
}

}  // namespace

void encode_prefetch(Encoder& encoder, std::size_t index) {
  constexpr std::int64_t sector_bytes = 32, sectors_each = 4;
  const plan::Plan& plan = encoder.plan();
  const Hardware& hardware = encoder.hardware();
  if (hardware.is_software || encoder.precision() == Precision::int8 ||
      !leaves_device_idle(plan.kernels[index], hardware))
    return;

  // About what the memory bus moves in the time of a small kernel.
  const std::int64_t budget = std::int64_t{0} * 1024 * hardware.compute_units / sector_bytes;
  shaders::Prefetch::Params params;
  std::size_t ranges = 0;
  std::int64_t sectors = 0;
  for (std::size_t next = index + 1; next < plan.kernels.size(); ++next) {
    for (const View& view : streamed_by(plan.kernels[next], plan)) {
      const std::int64_t wanted =
          std::min<std::int64_t>(view.elements() * size_of(view.dtype) / sector_bytes, budget - sectors);
      if (wanted == 0 || ranges == params.starts.size()) continue;
      sectors += wanted;
      params.starts[ranges] = encoder.pointer(view);
      std::fill(params.ends.begin() + ranges++, params.ends.end(), sectors);
    }
    if (leaves_device_idle(plan.kernels[next], hardware)) break;
  }
  if (sectors == 0) return;
  encoder.begin_prefetch(sectors * sector_bytes);
  encoder.launch<shaders::Prefetch>({}, params, {ceil_div(sectors, sectors_each * default_threads)});
}

}  // namespace pumice::vulkan
