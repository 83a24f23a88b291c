#include "shaders/conv.h"

#include "backends/vulkan/kernels/kernels.h"
#include "shaders/depthwise.h"

namespace pumice::vulkan {
namespace {

using plan::View;

void encode_depthwise(Encoder& encoder, const plan::Conv& kernel) {
  const plan::Epilogue& epilogue = kernel.epilogue;
  const plan::Norm norm = kernel.norm.value_or(plan::Norm{});
  const View& out = kernel.out;
  const std::int64_t team = kernel.norm ? team_for(out.size(1), 8) : out.size(1) / 8;
  // More cells for each thread mean fewer loads, once there are enough threads to fill the device.
  const std::int64_t resident_threads = 1024 * std::int64_t{encoder.hardware().compute_units};
  const std::int64_t waves = out.elements() / 8 / (resident_threads / 4);
  const bool is_cramped = has_few_registers(encoder.hardware());
  const int most_cells = waves >= 16 && kernel.stride[1] == 1 && !is_cramped ? 4 : 2;
  const int cells = encoder.hardware().is_software || waves < 2 ? 1 : most_cells;
  const std::int64_t tasks = out.size(0) * out.size(2) * ceil_div(out.size(3), cells);
  encoder.launch<shaders::Depthwise>({.kernel_h = is_cramped ? 0 : kernel.w.size(0),
                                      .kernel_w = kernel.w.size(1),
                                      .cells = cells,
                                      .team = kernel.norm ? team : 1,
                                      .type = out.dtype,
                                      .w_type = kernel.w.dtype,
                                      .stride = kernel.stride[1],
                                      .has_residual = bool(epilogue.residual),
                                      .normalizes = kernel.norm.has_value(),
                                      .has_bias = bool(epilogue.bias),
                                      .has_gain = bool(norm.gain)},
                                     {encoder.pointer(kernel.x),
                                      encoder.pointer(kernel.w),
                                      encoder.pointer(out),
                                      encoder.pointer(epilogue.bias),
                                      encoder.pointer(epilogue.residual),
                                      encoder.pointer(norm.gain),
                                      encoder.pointer(norm.bias),
                                      encoder.pointer(kernel.normalized),
                                      encoder.overflow_flag(),
                                      out.size(0),
                                      out.size(1),
                                      {kernel.x.size(2), kernel.x.size(3)},
                                      {out.size(2), out.size(3)},
                                      words(kernel.padding),
                                      epilogue.scale,
                                      norm.epsilon,
                                      kernel.w.size(0)},
                                     {.groups = ceil_div(tasks * team, default_threads), .epilogue = &epilogue});
}

}  // namespace

bool is_depthwise(const plan::Conv& kernel) {
  const std::int64_t channels = kernel.x.size(1);
  const auto is_dense = [&](const View* view) {
    return !*view || (view->dtype == kernel.x.dtype && view->offset % 8 == 0 &&
                      plan::transposed(*view, {0, 2, 3, 1}).is_contiguous());
  };
  const plan::Norm norm = kernel.norm.value_or(plan::Norm{});
  constexpr std::array<std::int64_t, 2> ones{1, 1};
  return kernel.groups == channels && kernel.out.size(1) == channels && channels % 8 == 0 &&
         channels <= 8 * default_threads && kernel.input_slope == 1 && kernel.phases == 1 &&
         kernel.stride[0] == kernel.stride[1] && kernel.stride[0] <= 2 && kernel.dilation == ones &&
         std::max(kernel.w.size(0), kernel.w.size(1)) <= 7 &&
         std::ranges::all_of(std::array{&kernel.x, &kernel.out, &kernel.epilogue.residual, &kernel.normalized},
                             is_dense) &&
         all_aligned({&kernel.w, &kernel.epilogue.bias, &norm.gain, &norm.bias}, 8);
}

bool suits_conv_transpose(const Node& node, const Hardware& /*hardware*/) {
  const Attributes& attributes = node.attributes();
  const Value w = node.input(1);
  const std::int64_t stride = attributes.integers("stride")[0];
  return attributes.integer("groups") == 1 && attributes.integers("dilation")[0] == 1 && stride > 1 &&
         w.dim(2) % stride == 0 && is_worth_a_product(w.dtype(), w.dim(1) * stride, w.dim(0) * w.dim(2) / stride);
}

void encode(Encoder& encoder, const plan::Conv& kernel) {
  if (is_depthwise(kernel)) return encode_depthwise(encoder, kernel);
  if (is_implicit_product(kernel)) return encode_implicit_product(encoder, kernel);
  const plan::Epilogue& epilogue = kernel.epilogue;
  const View& w = kernel.w;
  const View& out = kernel.out;
  const std::int64_t filters = out.size(1) / kernel.groups;
  const int filters_each = filters > 4 && !encoder.hardware().is_software ? 8 : 4;
  constexpr std::int64_t widest_window = 16;
  const std::int64_t taps =
      kernel.stride[1] == 1 && kernel.dilation[1] == 1 && w.size(1) <= widest_window ? w.size(1) : 1;

  const shaders::Conv::Table table{out.size(0),
                                   kernel.groups,
                                   w.size(2),
                                   filters,
                                   {kernel.x.size(2), kernel.x.size(3)},
                                   {out.size(2), out.size(3)},
                                   {w.size(0), w.size(1)},
                                   words(kernel.stride),
                                   words(kernel.padding),
                                   words(kernel.dilation),
                                   image_strides(kernel.x),
                                   image_strides(out),
                                   image_strides(epilogue.residual)};
  const std::int64_t threads = out.size(0) * out.size(2) * ceil_div(out.size(3), 4);
  const std::int64_t places = w.size(0) * w.size(1) / taps;
  encoder.launch<shaders::Conv>(
      {.filters = filters_each,
       .taps = taps,
       .x_type = kernel.x.dtype,
       .w_type = w.dtype,
       .out_type = out.dtype,
       .residual_type = epilogue.residual ? epilogue.residual.dtype : out.dtype,
       .has_bias = bool(epilogue.bias),
       .has_residual = bool(epilogue.residual)},
      {encoder.pointer(kernel.x), encoder.pointer(w), encoder.pointer(out), encoder.pointer(epilogue.bias),
       encoder.pointer(epilogue.residual), encoder.table(table), encoder.overflow_flag(), epilogue.scale},
      {.groups = ceil_div(threads, default_threads) * kernel.groups * ceil_div(filters, filters_each),
       .loop_trips = places * (w.size(2) + 3) * 5 / 4,
       .epilogue = &epilogue});
}

}  // namespace pumice::vulkan
