#include "shaders/fft_conv.h"

#include "backends/vulkan/kernels/kernels.h"

namespace pumice::vulkan {
namespace {

constexpr std::int64_t points_a_thread = 16;

/// Few, so that a barrier holds up little; but a whole number of any device's subgroups.
std::int64_t fft_threads(std::int64_t points) { return std::max<std::int64_t>(points / points_a_thread, 128); }

}  // namespace

bool suits_fft_conv(const Node& node, const Hardware& hardware) {
  const std::int64_t threads = fft_threads(plan::FftConv::points_for(node));
  return threads <= hardware.max_threads && threads * (points_a_thread + 1) * 8 <= hardware.shared_bytes;
}

void encode(Encoder& encoder, const plan::FftConv& kernel) {
  const std::int64_t points = kernel.twiddles.size(0), channels = kernel.filters.size(0), threads = fft_threads(points);
  const Pointer spectra = encoder.scratch(channels * points * 2 * sizeof(float));
  for (const bool is_filter : {true, false}) {
    const plan::View& x = is_filter ? kernel.filters : kernel.x;
    encoder.launch<shaders::FftConv>(
        {.threads = threads,
         .in_type = x.dtype,
         .out_type = is_filter ? DType::f32 : kernel.out.dtype,
         .levels = std::countr_zero(static_cast<std::uint64_t>(points)),
         .is_filter = is_filter,
         .fits_half = !is_filter && x.size(1) <= points},
        {encoder.pointer(x), encoder.pointer(kernel.out), spectra, encoder.pointer(kernel.twiddles),
         is_filter ? Pointer{} : encoder.overflow_flag(), x.size(0), channels, x.size(1), x.stride(0),
         kernel.out.stride(0), kernel.lookahead},
        {.groups = ceil_div(x.size(0) * points, threads * points_a_thread), .phase = is_filter ? "filters" : nullptr});
  }
}

}  // namespace pumice::vulkan
