#include "backends/vulkan/kernels/product.h"

namespace pumice::vulkan {
namespace {

using plan::View;

std::array<Word, 2> batch_strides(const View& view) {
  const auto dims = two_dims(view, 0);
  return {dims[0].stride, dims[1].stride};
}

/// An operand with its adjacent axis last.
View as_stored(const View& operand) { return operand.is_unit(2) ? operand : plan::transposed(operand, {0, 2, 1}); }

}  // namespace

bool has_aligned_operands(const plan::Matmul& kernel) {
  const View a = as_stored(kernel.a), b = as_stored(kernel.b);
  return all_aligned({&a, &b}, 8);
}

void encode(Encoder& encoder, const plan::Matmul& kernel) {
  if (is_matvec(kernel, encoder.hardware())) return encode_matvec(encoder, kernel);
  const plan::Epilogue& epilogue = kernel.epilogue;
  const View a = as_stored(kernel.a), b = as_stored(kernel.b);
  const View& out = kernel.out;
  const auto batch = two_dims(out, 0);
  const bool suits_nv = has_aligned_operands(kernel) && out.dtype != DType::bf16 &&
                        (!epilogue.residual || epilogue.residual.dtype == DType::f16) &&
                        std::ranges::all_of(std::array{&out, &epilogue.residual, &epilogue.bias},
                                            [](const View* view) { return view->offset % 8 == 0; });
  encode_product(encoder,
                 {out.size(0),
                  out.size(1),
                  out.size(2),
                  kernel.a.size(2),
                  epilogue,
                  {.a_type = a.dtype,
                   .b_type = b.dtype,
                   .out_type = out.dtype,
                   .a_form = kernel.a.is_unit(2) ? form_rows : form_columns,
                   .b_form = kernel.b.is_unit(2) ? form_rows : form_columns,
                   .a_aligned = all_aligned({&a}, 8),
                   .b_aligned = all_aligned({&b}, 8),
                   .out_aligned = all_aligned({&out, &epilogue.residual, &epilogue.bias}, 8) && out.size(2) % 8 == 0},
                  {.a = encoder.pointer(a),
                   .b = encoder.pointer(b),
                   .result = encoder.pointer(out),
                   .a_stride = a.stride(1),
                   .b_stride = b.stride(1),
                   .result_stride = out.stride(1),
                   .residual_stride = epilogue.residual ? epilogue.residual.stride(1) : 0,
                   .batch_sizes = {batch[0].size, batch[1].size},
                   .a_batch = batch_strides(a),
                   .b_batch = batch_strides(b),
                   .result_batch = batch_strides(out),
                   .residual_batch = batch_strides(epilogue.residual)},
                  suits_nv});
}

}  // namespace pumice::vulkan
