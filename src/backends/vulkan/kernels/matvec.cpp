#include "shaders/matvec.h"

#include "backends/vulkan/kernels/kernels.h"

namespace pumice::vulkan {
namespace {

using plan::View;

constexpr std::int64_t matvec_rows_each = 4, matvec_columns_each = 4, matvec_cells = 4;

}  // namespace

bool is_matvec(const plan::Matmul& kernel) {
  constexpr std::int64_t most_rows = 3 * matvec_rows_each;
  const plan::Norm norm = kernel.prologue.value_or(plan::Norm{});
  const std::int64_t k = kernel.a.size(2);
  return kernel.a.size(0) == 1 && kernel.a.size(1) <= most_rows && k % 8 == 0 &&
         k <= default_threads * matvec_cells * 8 &&
         all_aligned({&kernel.a, &kernel.b, &kernel.normalized, &norm.gain, &norm.bias}, 8);
}

void encode_matvec(Encoder& encoder, const plan::Matmul& kernel) {
  const plan::Epilogue& epilogue = kernel.epilogue;
  const plan::Norm norm = kernel.prologue.value_or(plan::Norm{});
  const std::int64_t m = kernel.a.size(1), n = kernel.b.size(1), k = kernel.a.size(2);
  const std::int64_t rows = ceil_div(m, ceil_div(m, matvec_rows_each)), row_groups = ceil_div(m, rows);
  const Hardware& hardware = encoder.hardware();
  const int team = team_for(k / 8, hardware.is_software ? 1 : matvec_cells, 16);
  // One workgroup for each compute unit, where that covers the columns: a second wave would pay the latency again.
  const std::int64_t teams = default_threads / team, units = ceil_div(hardware.compute_units, row_groups);
  const std::int64_t spread = std::min(ceil_div(n, teams * units), matvec_columns_each);
  // A relay hides the loads, and each of its workgroups pays for a wait. So there the fewest are best.
  const std::int64_t columns = hardware.is_software ? 1 : hardware.relays ? matvec_columns_each : spread;
  const std::int64_t blocks_needed = ceil_div(n, teams * columns);
  const std::int64_t blocks = std::min(blocks_needed, hardware.is_software ? 256 : 2 * units);

  const auto row_stride = [](const View& view) { return view ? view.stride(1) : 0; };
  encoder.launch<shaders::Matvec>(
      {.rows = rows,
       .columns = columns,
       .team = team,
       .cells = ceil_div(k / 8, team),
       .a_type = kernel.a.dtype,
       .b_type = kernel.b.dtype,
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
       encoder.pointer(kernel.b),
       encoder.pointer(kernel.out),
       encoder.pointer(epilogue.bias),
       encoder.pointer(epilogue.residual),
       encoder.pointer(norm.gain),
       encoder.pointer(norm.bias),
       encoder.pointer(kernel.normalized),
       encoder.pointer(kernel.b_scales),
       encoder.overflow_flag(),
       m,
       n,
       k,
       row_stride(kernel.a),
       row_stride(kernel.b),
       row_stride(kernel.out),
       row_stride(epilogue.residual),
       row_stride(kernel.normalized),
       blocks * teams * columns,
       epilogue.scale},
      {.groups = blocks * row_groups,
       .loop_trips = ceil_div(blocks_needed, blocks),
       .early_reads = {&kernel.b, &kernel.b_scales, &epilogue.bias, &norm.gain, &norm.bias}});
}

}  // namespace pumice::vulkan
