// A convolution as an implicit product: its windows are the rows, read in place.

#include "backends/vulkan/kernels/product.h"

namespace pumice::vulkan {
namespace {

using plan::View;

OperandForm window_form(const plan::Conv& kernel) {
  if (kernel.w.size(2) % 8 != 0) return form_elements;
  const View cells = plan::transposed(kernel.x, plan::channels_last_order());
  return all_aligned({&cells}, 8) ? form_windows : form_planes;
}

/// [cells, channels], if strides can express that with adjacent channels. An absent view stays absent.
std::optional<View> as_matrix(const View& image) {
  if (!image) return image;
  const std::int64_t channels = image.size(1);
  std::optional<View> matrix =
      plan::reshaped(plan::transposed(image, plan::channels_last_order()), {image.elements() / channels, channels});
  return matrix && plan::has_adjacent_rows(*matrix) ? matrix : std::nullopt;
}

}  // namespace

bool is_worth_a_product(DType dtype, std::int64_t filters, std::int64_t depth) {
  const std::int64_t least = dtype == DType::f16 ? 16 : 32;
  return filters >= least && depth >= least && depth < 1 << 20;
}

bool is_implicit_product(const plan::Conv& kernel) {
  const View& w = kernel.w;
  const std::int64_t depth = w.size(0) * w.size(1) * w.size(2);
  // The direct kernel reads channels-last cells so slowly that a tile is better, however empty.
  const bool reads_cells = kernel.groups == 1 && window_form(kernel) == form_windows;
  return !kernel.norm &&
         (kernel.phases > 1 || is_worth_a_product(w.dtype, reads_cells ? 32 : w.size(3) / kernel.groups, depth));
}

void encode_implicit_product(Encoder& encoder, const plan::Conv& kernel) {
  const plan::Epilogue& epilogue = kernel.epilogue;
  const View &x = kernel.x, &w = kernel.w, &out = kernel.out;
  const std::int64_t channels = w.size(2), filters = w.size(3) / kernel.groups;
  const std::int64_t cells_across = ceil_div(out.size(3) + kernel.crop, kernel.phases);
  const std::optional<View> result = as_matrix(out), residual = as_matrix(epilogue.residual);
  const bool is_matrix = kernel.phases == 1 && result && residual;
  const auto row_stride = [&](const std::optional<View>& view) { return is_matrix && *view ? view->stride(0) : 0; };
  const auto group_stride = [&](const View& view) { return view ? view.size(1) / kernel.groups * view.stride(1) : 0; };

  const shaders::Matmul::Table table{image_strides(x),
                                     {x.size(2), x.size(3)},
                                     {out.size(2), cells_across},
                                     words(kernel.stride),
                                     words(kernel.padding),
                                     words(kernel.dilation),
                                     channels,
                                     w.size(1),
                                     1 / static_cast<float>(channels),
                                     1 / static_cast<float>(w.size(1)),
                                     out.size(3),
                                     kernel.crop,
                                     image_strides(out),
                                     image_strides(epilogue.residual)};
  encode_product(
      encoder, {kernel.groups,
                out.size(0) * out.size(2) * cells_across,
                filters,
                w.size(0) * w.size(1) * channels,
                epilogue,
                {.a_type = x.dtype,
                 .b_type = w.dtype,
                 .out_type = out.dtype,
                 .a_form = window_form(kernel),
                 .b_form = form_columns,
                 .b_aligned = filters % 8 == 0 && w.offset % 8 == 0,
                 .out_aligned = is_matrix && filters % 8 == 0 && all_aligned({&*result, &*residual, &epilogue.bias}, 8),
                 .slope_bits = std::bit_cast<std::uint32_t>(kernel.input_slope),
                 .phases = is_matrix ? 0 : kernel.phases},
                {.a = encoder.pointer(x),
                 .b = encoder.pointer(w),
                 .result = encoder.pointer(out),
                 .table = encoder.table(table),
                 .b_stride = w.size(3),
                 .result_stride = row_stride(result),
                 .residual_stride = row_stride(residual),
                 .batch_sizes = {kernel.groups, 1},
                 .a_batch = {group_stride(x)},
                 .b_batch = {filters},
                 .result_batch = {group_stride(out)},
                 .residual_batch = {group_stride(epilogue.residual)}}});
}

}  // namespace pumice::vulkan
