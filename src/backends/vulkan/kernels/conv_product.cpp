// A convolution as an implicit product: its windows are the rows, read in place.

#include "backends/vulkan/kernels/product.h"

namespace pumice::vulkan {
namespace {

using plan::View;

/// Whether lines of f16 start and end on whole cells.
bool has_aligned_lines(const View& x) { return x.dtype == DType::f16 && x.size(3) % 8 == 0 && all_aligned({&x}, 8); }

/// A line of a few interleaved channels is a longer line of one. Any other kernel stays as it is.
plan::Conv with_one_plane(plan::Conv kernel) {
  const std::int64_t channels = kernel.x.size(1);
  if (kernel.x.stride(1) != 1 || kernel.x.stride(3) != channels || kernel.groups != 1) return kernel;
  kernel.x.axes[1] = {{1, 0}};
  kernel.x.axes[3] = {{kernel.x.size(3) * channels, 1}};
  kernel.w = *plan::reshaped(kernel.w, {kernel.w.size(0), kernel.w.size(1) * channels, 1, kernel.w.size(3)});
  kernel.stride[1] *= channels;
  kernel.padding[1] *= channels;
  return kernel;
}

bool suits_spans(const plan::Conv& kernel) {
  const View& w = kernel.w;
  return has_aligned_lines(kernel.x) && kernel.dilation[1] == 1 && w.size(1) >= 5 && w.dtype == DType::f16 &&
         w.size(3) / kernel.groups % 8 == 0 && w.offset % 8 == 0 && w.elements() / w.size(3) < 1 << 19;
}

OperandForm window_form(const plan::Conv& kernel) {
  if (kernel.phases > 1 && kernel.stride[1] == 1 && has_aligned_lines(kernel.x)) return form_runs;
  if (kernel.w.size(2) % 8 != 0) return suits_spans(kernel) ? form_spans : form_elements;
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

Product product_for(Encoder& encoder, const plan::Conv& kernel, OperandForm form) {
  const plan::Epilogue& epilogue = kernel.epilogue;
  const View &x = kernel.x, &w = kernel.w, &out = kernel.out;
  const std::int64_t channels = w.size(2), filters = w.size(3) / kernel.groups;
  // No run may pass from one line into the next.
  const std::int64_t cells_across =
      round_up(ceil_div(out.size(3) + kernel.crop, kernel.phases), form == form_runs ? 8 : 1);
  const std::array radices =
      form == form_spans ? std::array{round_up(w.size(1), 8), channels} : std::array{channels, w.size(1)};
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
                                     words(radices),
                                     {1 / static_cast<float>(radices[0]), 1 / static_cast<float>(radices[1])},
                                     w.size(1),
                                     out.size(3),
                                     kernel.crop,
                                     image_strides(out),
                                     image_strides(epilogue.residual)};
  return {kernel.groups,
          out.size(0) * out.size(2) * cells_across,
          filters,
          w.size(0) * radices[0] * radices[1],
          epilogue,
          {.a_type = x.dtype,
           .b_type = w.dtype,
           .out_type = out.dtype,
           .a_form = form,
           .b_form = form_columns,
           .b_aligned = filters % 8 == 0 && w.offset % 8 == 0,
           .out_aligned = is_matrix ? filters % 8 == 0 && all_aligned({&*result, &*residual, &epilogue.bias}, 8)
                                    : !epilogue.residual && all_aligned({&out}, 8),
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
           .residual_batch = {group_stride(epilogue.residual)}}};
}

/// For long signals of few channels, whose windows would take longer to stage for each tap than to multiply.
std::optional<MatmulTile> tile_for_resident_input(const plan::Conv& kernel, const Product& product,
                                                  const Hardware& hardware) {
  const View &x = kernel.x, &w = kernel.w;
  if (product.constants.a_form.bits != form_windows || product.constants.phases.bits != 0 || x.dtype != DType::f16 ||
      w.dtype != DType::f16 || kernel.groups != 1 || x.size(2) != 1 || kernel.out.size(2) != 1 || w.size(0) != 1 ||
      kernel.padding[0] != 0 || kernel.stride[1] != 1 || (w.size(1) - 1) * kernel.dilation[1] > resident_halo) {
    return std::nullopt;
  }
  const std::optional<MatmulTile> tile = resident_tile(hardware, w.size(2), product.n);
  const bool is_long = tile && kernel.out.size(3) >= 2 * tile->m &&
                       (hardware.is_software || product.m >= tile->m * hardware.compute_units);
  return is_long ? tile : std::nullopt;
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
  if (window_form(kernel) == form_elements) {
    const plan::Conv flat = with_one_plane(kernel);
    if (suits_spans(flat)) return encode_product(encoder, product_for(encoder, flat, form_spans));
  }
  Product product = product_for(encoder, kernel, window_form(kernel));
  const std::optional<MatmulTile> tile = tile_for_resident_input(kernel, product, encoder.hardware());
  if (!tile) return encode_product(encoder, product);

  const View &out = kernel.out, &residual = kernel.epilogue.residual;
  product.constants.resident = kernel.w.size(2);
  product.batch = out.size(0);
  product.m = out.size(3);
  product.params.batch_sizes = {out.size(0), 1};
  product.params.a_batch = {kernel.x.stride(0)};
  product.params.b_batch = {};
  product.params.result_batch = {out.stride(0)};
  product.params.residual_batch = {residual ? residual.stride(0) : 0};
  encode_product(encoder, product, *tile);
}

}  // namespace pumice::vulkan
