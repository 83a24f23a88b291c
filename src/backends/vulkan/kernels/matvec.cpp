#include "shaders/matvec.h"

#include <fmt/core.h>

#include <cmath>

#include "backends/vulkan/kernels/kernels.h"
#include "core/convert.h"
#include "plan/builder.h"

namespace pumice::vulkan {
namespace {

using plan::View;

constexpr std::int64_t matvec_rows_each = 4, matvec_columns_each = 4, matvec_steps = 4;

/// Calls `use(row, values, scale)` for each row of the constant matrix `b`. The scale takes its largest entry to 127,
/// and is NaN if any is not finite.
template <class Use>
void for_each_scaled_row(const ir::Constant& constant, const View& b, Use use) {
  const Tensor stored = constant.load();
  std::vector<float> values(b.size(2));
  for (std::int64_t row = 0; row < b.size(1); ++row) {
    const std::size_t start = (b.offset + row * b.stride(1)) * size_of(b.dtype);
    convert(static_cast<const std::byte*>(stored.data()) + start, b.dtype, values.data(), DType::f32, b.size(2));
    float largest = 0;
    for (const float value : values) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : NAN;
    use(row, values, largest / 127);
  }
}

struct Quantized {
  View weights, scales;
};

Quantized quantized(plan::Plan& plan, const View& b) {
  const ir::ConstantPtr source = plan.storages[b.storage].constant;
  const TensorType weights{DType::i8, b.shape()}, scales{DType::f32, {b.size(1)}};
  const auto load_weights = [=] {
    Tensor result(weights.dtype, weights.shape);
    auto next = result.mutable_values<std::int8_t>().begin();
    for_each_scaled_row(*source, b, [&](std::int64_t, const std::vector<float>& values, float scale) {
      for (const float value : values) *next++ = static_cast<std::int8_t>(scale > 0 ? std::lrint(value / scale) : 0);
    });
    return result;
  };
  const auto load_scales = [=] {
    Tensor result(scales.dtype, scales.shape);
    for_each_scaled_row(
        *source, b, [&](std::int64_t row, const auto&, float scale) { result.mutable_values<float>()[row] = scale; });
    return result;
  };
  const std::string key = fmt::format("{} {}+{}n", source->key, b.offset, b.stride(1)) + to_string(weights);
  const plan::Target any_target;
  plan::Builder builder(plan, any_target);
  return {builder.constant(std::make_shared<ir::Constant>(ir::Constant{key, weights, load_weights}), weights.shape),
          builder.constant(std::make_shared<ir::Constant>(ir::Constant{key + " scales", scales, load_scales}),
                           scales.shape)};
}

}  // namespace

bool is_matvec(const plan::Matmul& kernel) {
  constexpr std::int64_t most_rows = 3 * matvec_rows_each;
  const plan::Norm norm = kernel.prologue.value_or(plan::Norm{});
  const std::int64_t k = kernel.a.size(2);
  return kernel.a.size(0) == 1 && kernel.a.size(1) <= most_rows && k % 8 == 0 &&
         k <= default_threads * matvec_steps * 8 &&
         all_aligned({&kernel.a, &kernel.b, &kernel.normalized, &norm.gain, &norm.bias}, 8);
}

void encode_matvec(Encoder& encoder, const plan::Matmul& kernel) {
  const plan::Epilogue& epilogue = kernel.epilogue;
  const plan::Norm norm = kernel.prologue.value_or(plan::Norm{});
  const std::int64_t m = kernel.a.size(1), n = kernel.b.size(1), k = kernel.a.size(2);
  const std::int64_t rows = ceil_div(m, ceil_div(m, matvec_rows_each)), row_groups = ceil_div(m, rows);
  const Hardware& hardware = encoder.hardware();
  const int team = team_for(k / 8, hardware.is_software ? 1 : matvec_steps, 16);
  // One workgroup for each compute unit, where that covers the columns: a second wave would pay the latency again.
  const std::int64_t teams = default_threads / team, units = ceil_div(hardware.compute_units, row_groups);
  const std::int64_t spread = std::min(ceil_div(n, teams * units), matvec_columns_each);
  // A relay hides the loads, and each of its workgroups pays for a wait. So there the fewest are best.
  const std::int64_t columns = hardware.is_software ? 1 : hardware.relays ? matvec_columns_each : spread;
  const std::int64_t blocks_needed = ceil_div(n, teams * columns);
  const std::int64_t blocks = std::min(blocks_needed, hardware.is_software ? 256 : 2 * units);

  Quantized b{kernel.b, {}};
  if (encoder.precision() == Precision::int8 && encoder.plan().storages[kernel.b.storage].constant) {
    b = quantized(encoder.plan(), kernel.b);
  }
  const auto row_stride = [](const View& view) { return view ? view.stride(1) : 0; };
  encoder.launch<shaders::Matvec>({.rows = rows,
                                   .columns = columns,
                                   .team = team,
                                   .steps = ceil_div(k / 8, team),
                                   .a_type = kernel.a.dtype,
                                   .b_type = b.weights.dtype,
                                   .out_type = kernel.out.dtype,
                                   .residual_type = epilogue.residual ? epilogue.residual.dtype : kernel.a.dtype,
                                   .normalized_type = kernel.normalized ? kernel.normalized.dtype : kernel.a.dtype,
                                   .activation = activation_code(epilogue),
                                   .normalizes = kernel.prologue.has_value(),
                                   .has_gain = bool(norm.gain),
                                   .loops = blocks < blocks_needed,
                                   .alpha_bits = std::bit_cast<std::uint32_t>(epilogue.alpha),
                                   .epsilon_bits = std::bit_cast<std::uint32_t>(norm.epsilon)},
                                  {encoder.pointer(kernel.a),
                                   encoder.pointer(b.weights),
                                   encoder.pointer(kernel.out),
                                   encoder.pointer(epilogue.bias),
                                   encoder.pointer(epilogue.residual),
                                   encoder.pointer(norm.gain),
                                   encoder.pointer(norm.bias),
                                   encoder.pointer(kernel.normalized),
                                   encoder.pointer(b.scales),
                                   encoder.overflow_flag(),
                                   m,
                                   n,
                                   k,
                                   row_stride(kernel.a),
                                   row_stride(b.weights),
                                   row_stride(kernel.out),
                                   row_stride(epilogue.residual),
                                   row_stride(kernel.normalized),
                                   blocks * teams * columns,
                                   epilogue.scale},
                                  {.groups = blocks * row_groups,
                                   .loop_trips = ceil_div(blocks_needed, blocks),
                                   .early_reads = {&b.weights, &b.scales, &epilogue.bias, &norm.gain, &norm.bias}});
}

}  // namespace pumice::vulkan
