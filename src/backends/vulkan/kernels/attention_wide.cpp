// Attention over few positions with very deep heads: partial scores, their softmax, and a product with the values.

#include "shaders/attention_wide.h"

#include "backends/vulkan/kernels/product.h"

namespace pumice::vulkan {
namespace {

constexpr std::int64_t wide_side = max_wide_attention_length;

bool has_whole_vectors(const plan::View& view) {
  const plan::View positions_last = plan::transposed(view, {0, 1, 3, 2});
  return view.size(2) == wide_side && all_aligned({&positions_last}, 8);
}

const Module* cooperative_scores([[maybe_unused]] const plan::Attention& kernel,
                                 [[maybe_unused]] const Hardware& hardware) {
#ifdef PUMICE_COOPERATIVE_SHADERS
  const int side = hardware.fragment_m;
  if (hardware.tier != Tier::portable && hardware.fragment_n == side && hardware.fragment_k == side &&
      kernel.q.dtype == DType::f16 && kernel.q.size(3) % side == 0 && has_whole_vectors(kernel.q) &&
      has_whole_vectors(kernel.k)) {
    return &shaders::AttentionWide::khr;
  }
#endif
  return nullptr;
}

/// One side of a product, for each head.
struct Factor {
  Pointer pointer;
  DType dtype;
  OperandForm form;
  bool is_aligned;
  std::int64_t rows, stride;
  std::array<Word, 2> batch_strides;
};

/// The rows of the product run along whichever axis of the result is not adjacent in memory.
void mix_values(Encoder& encoder, const plan::Attention& kernel, const Factor& weights) {
  const auto as_stored = [](const plan::View& view) {
    return view.is_unit(3) ? view : plan::transposed(view, {0, 1, 3, 2});
  };
  const plan::View v = as_stored(kernel.v), out = as_stored(kernel.out);
  const Factor values{encoder.pointer(v),        v.dtype,          kernel.v.is_unit(3) ? form_columns : form_rows,
                      all_aligned({&v}, 8),      kernel.v.size(3), v.stride(2),
                      {v.stride(0), v.stride(1)}};
  const Factor& a = kernel.out.is_unit(3) ? weights : values;
  const Factor& b = kernel.out.is_unit(3) ? values : weights;
  const plan::Epilogue none;
  encode_product(encoder, {out.size(0) * out.size(1),
                           a.rows,
                           b.rows,
                           kernel.k.size(2),
                           none,
                           {.a_type = a.dtype,
                            .b_type = b.dtype,
                            .out_type = out.dtype,
                            .a_form = a.form,
                            .b_form = b.form,
                            .a_aligned = a.is_aligned,
                            .b_aligned = b.is_aligned,
                            .out_aligned = all_aligned({&out}, 8) && b.rows % 8 == 0},
                           {.a = a.pointer,
                            .b = b.pointer,
                            .result = encoder.pointer(out),
                            .a_stride = a.stride,
                            .b_stride = b.stride,
                            .result_stride = out.stride(2),
                            .batch_sizes = {out.size(0), out.size(1)},
                            .a_batch = a.batch_strides,
                            .b_batch = b.batch_strides,
                            .result_batch = {out.stride(0), out.stride(1)}}});
}

}  // namespace

void encode_wide_attention(Encoder& encoder, const plan::Attention& kernel) {
  using Shader = shaders::AttentionWide;
  constexpr std::int64_t cells_in_flight = 64, most_splits = 64, entries = wide_side * wide_side;
  const std::int64_t heads = kernel.q.size(0) * kernel.q.size(1), depth = kernel.q.size(3);
  // The split depends on the depth alone, so an image's sums are the same in any batch.
  const std::int64_t split_depth =
      std::max(2 * cells_in_flight, round_up(ceil_div(depth, most_splits), cells_in_flight));
  const std::int64_t splits = ceil_div(depth, split_depth);

  const Hardware& hardware = encoder.hardware();
  const Module* variant = cooperative_scores(kernel, hardware);
  const Factor weights{encoder.scratch(4 * heads * entries),
                       kernel.v.dtype == DType::f16 ? DType::f16 : DType::f32,
                       form_columns,
                       true,
                       kernel.q.size(2),
                       wide_side,
                       {kernel.q.size(1) * entries, entries}};
  const Shader::Params params{encoder.pointer(kernel.q),
                              encoder.pointer(kernel.k),
                              encoder.scratch(4 * heads * splits * entries),
                              weights.pointer,
                              kernel.q.size(0),
                              kernel.q.size(1),
                              kernel.q.size(2),
                              kernel.k.size(2),
                              depth,
                              splits,
                              split_depth,
                              image_strides(kernel.q),
                              image_strides(kernel.k),
                              kernel.scale};
  encoder.launch<Shader>({.threads = variant != nullptr ? 4 * hardware.subgroup : default_threads,
                          .phase = 0,
                          .in_type = kernel.q.dtype,
                          .vectors = has_whole_vectors(kernel.q) && has_whole_vectors(kernel.k),
                          .fragment = hardware.fragment_m},
                         params,
                         {.groups = heads * splits,
                          .loop_trips = 6 * split_depth / cells_in_flight,
                          .variant = variant,
                          .phase = "scores"});
  encoder.launch<Shader>({.phase = 1, .out_type = weights.dtype}, params, {.groups = heads, .phase = "softmax"});
  mix_values(encoder, kernel, weights);
}

}  // namespace pumice::vulkan
