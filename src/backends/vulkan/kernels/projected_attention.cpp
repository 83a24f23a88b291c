#include <numbers>

#include "backends/vulkan/kernels/kernels.h"
#include "shaders/attention_projected.h"

namespace pumice::vulkan {

bool suits_projected_attention(const plan::ProjectedAttention& kernel, const Hardware& hardware) {
  const plan::Matmul& product = kernel.projection;
  const plan::Epilogue& epilogue = product.epilogue;
  const auto& [q, k, v, out, lengths, scale, causal, mask] = kernel.attention;
  // In a relay the second dispatch is the cheaper way, since each loads its operands while it waits.
  if (hardware.relays || !product.prologue || !product.prologue->gain || !product.normalized || !epilogue.bias ||
      epilogue.activation || epilogue.residual || epilogue.clamps() || causal || mask) {
    return false;
  }
  const std::int64_t depth = k.size(3), width = product.a.size(2), threads = widest_workgroup(hardware);
  // One compute unit reads all of a head's weights, which pays only while most of the others would idle.
  const bool has_idle_units = 3 * (out.elements() / depth) <= (hardware.is_software ? 64 : hardware.compute_units);
  constexpr std::int64_t most_cells_each = 6;
  return has_idle_units && (depth == 32 || depth == 64) && depth <= 8 * hardware.subgroup && out.size(2) <= 8 &&
         width % 8 == 0 && width * depth <= 8 * most_cells_each * threads && width <= 32 * hardware.subgroup &&
         product.b.dtype == DType::f16 && k.dtype == DType::f16 && k.axes == v.axes && plan::all_flat(k) &&
         plan::lies_as_rows(out) && plan::all_contiguous({&product.a, &product.b, &product.normalized}) &&
         all_aligned({&product.a, &product.b, &product.normalized, &product.prologue->gain, &product.prologue->bias, &k,
                      &v, &out},
                     8);
}

void encode(Encoder& encoder, const plan::ProjectedAttention& kernel) {
  const Hardware& hardware = encoder.hardware();
  const plan::Matmul& product = kernel.projection;
  const plan::Norm& norm = *product.prologue;
  const auto& [q, k, v, out, lengths, scale, causal, mask] = kernel.attention;
  const std::int64_t depth = k.size(3), threads = widest_workgroup(hardware), keys_each = hardware.is_software ? 1 : 5;
  encoder.launch<shaders::AttentionProjected>(
      {.threads = threads,
       .depth = depth,
       .team = depth / 8,
       .keys = keys_each,
       .type = k.dtype,
       .out_type = out.dtype,
       .width = product.a.size(2),
       .heads = out.size(1),
       .queries = out.size(2),
       .row_type = product.a.dtype,
       .normalized_type = product.normalized.dtype,
       .has_lengths = bool(lengths)},
      {encoder.pointer(product.a),
       encoder.pointer(norm.gain),
       encoder.pointer(norm.bias),
       encoder.pointer(product.normalized),
       encoder.pointer(product.b),
       encoder.pointer(product.epilogue.bias),
       encoder.pointer(k),
       encoder.pointer(v),
       encoder.pointer(lengths),
       encoder.pointer(out),
       encoder.overflow_flag(),
       k.size(2),
       {k.stride(0), k.stride(1), k.stride(2)},
       norm.epsilon,
       product.epilogue.scale,
       scale * std::numbers::log2e_v<float>},
      {.groups = out.elements() / depth, .loop_trips = ceil_div(k.size(2) * depth / 8, threads * keys_each)});
}

}  // namespace pumice::vulkan
