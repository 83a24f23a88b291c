// Products of few rows, as in a decode step.

#include "shaders/matvec.h"

#include "backends/vulkan/kernels/kernels.h"

namespace pumice::vulkan {
namespace {

using plan::View;

/// The shader's constants of these names, and its launch.
struct MatvecShape {
  std::int64_t rows, columns, team, cells;
  std::int64_t threads = default_threads, groups = 0;
  std::int64_t column_step = 0, loop_trips = 1;
  const Module* variant = nullptr;
  const Module* relay = nullptr;
  std::int64_t polling_bytes = 0;  ///< The shared memory that it takes to poll its operands.
};

constexpr std::int64_t most_rows_each = 4, most_columns_each = 4, most_cells_each = 4;

bool suits_teams(const plan::Matmul& kernel) {
  return kernel.a.size(1) <= 3 * most_rows_each && kernel.a.size(2) <= default_threads * most_cells_each * 8;
}

/// How much of a product one team of threads holds.
struct TeamShare {
  std::int64_t rows, most_columns;
  int team;
};

/// The largest that fits the registers. Columns go first, then a larger team takes fewer cells each. Rows go last,
/// because each group of them reads the weights again.
TeamShare team_share(const plan::Matmul& kernel, const Hardware& hardware) {
  constexpr std::int64_t other_registers = 48;
  const std::int64_t m = kernel.a.size(1), row_cells = kernel.a.size(2) / 8;
  const std::int64_t weight_registers = kernel.b.dtype == DType::f32 ? 10 : 6;  // A cell and its address.
  const int least_team = team_for(row_cells, hardware.is_software ? 1 : most_cells_each, 16);
  for (std::int64_t most_rows = most_rows_each; most_rows > 0; --most_rows) {
    const std::int64_t rows = ceil_div(m, ceil_div(m, most_rows));
    for (int team = least_team; team <= default_threads; team *= 2) {
      for (std::int64_t columns = most_columns_each; columns > 0; columns /= 2) {
        const std::int64_t each_cell = 8 * rows + weight_registers * columns + (kernel.prologue ? 16 : 0);
        const std::int64_t registers = ceil_div(row_cells, team) * each_cell + rows * columns + other_registers;
        if (!has_few_registers(hardware) || registers <= hardware.registers) return {rows, columns, team};
      }
    }
  }
  return {1, 1, default_threads};
}

MatvecShape team_shape(const plan::Matmul& kernel, const Hardware& hardware) {
  const std::int64_t m = kernel.a.size(1), n = kernel.b.size(1), k = kernel.a.size(2);
  const auto [rows, most_columns, team] = team_share(kernel, hardware);
  const std::int64_t row_groups = ceil_div(m, rows);
  // One workgroup for each compute unit, where that covers the columns: a second wave would pay the latency again.
  const std::int64_t teams = default_threads / team, units = ceil_div(hardware.compute_units, row_groups);
  const std::int64_t spread = std::min(ceil_div(n, teams * units), most_columns);
  // A relay hides the loads, and each of its workgroups pays for a wait. So there the fewest are best.
  const std::int64_t columns = hardware.is_software ? 1 : hardware.relays ? most_columns : spread;
  const std::int64_t blocks_needed = ceil_div(n, teams * columns);
  // A workgroup that loops over more columns loads its rows once. With several rows, only one fits a compute unit.
  const std::int64_t resident = hardware.is_software ? 256 : (rows > 1 && hardware.relays ? 1 : 4) * units;
  const std::int64_t blocks = blocks_needed <= 4 * units ? blocks_needed : std::min(blocks_needed, resident);
  return {.rows = rows,
          .columns = columns,
          .team = team,
          .cells = ceil_div(k / 8, team),
          .groups = blocks * row_groups,
          .column_step = blocks * teams * columns,
          .loop_trips = ceil_div(blocks_needed, blocks),
          .variant = kernel.b_scales && hardware.dots_bytes && !hardware.relays ? &shaders::Matvec::dots : nullptr,
          .polling_bytes = round_up(k / 8, team) * (kernel.prologue ? 32 * rows + 64 : 16 * rows)};
}

/// Nothing if the KHR shader cannot take the product, or a tiled one is better.
std::optional<MatvecShape> fragment_shape([[maybe_unused]] const plan::Matmul& kernel,
                                          [[maybe_unused]] const Hardware& hardware) {
#ifdef PUMICE_COOPERATIVE_SHADERS
  constexpr std::int64_t most_rows = 32, most_columns = 8192, most_cells = 8, run = 32;
  const std::int64_t m = kernel.a.size(1), n = kernel.b.size(1), k = kernel.a.size(2);
  const bool has_halves = kernel.a.dtype == DType::f16 && (kernel.b.dtype == DType::f16 || kernel.b_scales) &&
                          (!kernel.normalized || kernel.normalized.dtype == DType::f16);
  if (hardware.tier == Tier::portable || !has_halves || m <= most_rows_each || m > most_rows || n > most_columns ||
      (hardware.is_software && k > 256) || hardware.subgroup > 4 * std::min(hardware.fragment_m, hardware.fragment_n)) {
    return std::nullopt;
  }
  const std::int64_t runs_each = has_few_registers(hardware) ? 1 : 2,
                     most_normalized_cells = has_few_registers(hardware) ? 1 : 4;
  // Two fragments of the result, if that still gives each compute unit a workgroup.
  std::optional<MatvecShape> best;
  for (const std::int64_t columns : {1, 2}) {
    const std::int64_t height = hardware.fragment_m, width = columns * hardware.fragment_n;
    const std::int64_t part_bytes = 80 * (height + width) + (kernel.prologue ? 8 * height : 0);
    const std::int64_t subgroups = std::min({ceil_div(k, run * runs_each), hardware.shared_bytes / part_bytes,
                                             std::int64_t{std::min(hardware.max_threads, 512) / hardware.subgroup}});
    const std::int64_t cells = ceil_div(k, run * subgroups), groups = ceil_div(m, height) * ceil_div(n, width);
    // Registers hold all of a thread's weights and rows, and for a norm its gains too.
    const std::int64_t operand_registers = cells * 16 * (height + width) / hardware.subgroup;
    if (cells > (kernel.prologue ? most_normalized_cells : most_cells) ||
        operand_registers > 3 * hardware.registers / 8) {
      continue;
    }
    if (best && (groups < hardware.compute_units || hardware.is_software)) continue;
    best = MatvecShape{.rows = 1,
                       .columns = columns,
                       .team = 4 * subgroups,
                       .cells = cells,
                       .threads = subgroups * hardware.subgroup,
                       .groups = groups,
                       .variant = &shaders::Matvec::khr,
                       .relay = &shaders::Matvec::khr_relay};
  }
  return best;
#else
  return std::nullopt;
#endif
}

}  // namespace

bool is_matvec(const plan::Matmul& kernel, const Hardware& hardware) {
  const plan::Norm norm = kernel.prologue.value_or(plan::Norm{});
  return kernel.a.size(0) == 1 && kernel.a.size(2) % 8 == 0 &&
         all_aligned({&kernel.a, &kernel.b, &kernel.normalized, &norm.gain, &norm.bias}, 8) &&
         (suits_teams(kernel) || fragment_shape(kernel, hardware));
}

void encode_matvec(Encoder& encoder, const plan::Matmul& kernel) {
  const plan::Epilogue& epilogue = kernel.epilogue;
  const plan::Norm norm = kernel.prologue.value_or(plan::Norm{});
  const Hardware& hardware = encoder.hardware();
  const MatvecShape shape = fragment_shape(kernel, hardware).value_or(team_shape(kernel, hardware));
  const auto row_stride = [](const View& view) { return view ? view.stride(1) : 0; };
  std::vector<const View*> polled;
  if (shape.polling_bytes <= hardware.shared_bytes - 1024) polled = {&kernel.a, &epilogue.residual};
  encoder.launch<shaders::Matvec>({.threads = shape.threads,
                                   .rows = shape.rows,
                                   .columns = shape.columns,
                                   .team = shape.team,
                                   .cells = shape.cells,
                                   .a_type = kernel.a.dtype,
                                   .b_type = kernel.b.dtype,
                                   .out_type = kernel.out.dtype,
                                   .residual_type = epilogue.residual ? epilogue.residual.dtype : kernel.a.dtype,
                                   .normalized_type = kernel.normalized ? kernel.normalized.dtype : kernel.a.dtype,
                                   .normalizes = kernel.prologue.has_value(),
                                   .has_gain = bool(norm.gain),
                                   .epsilon_bits = std::bit_cast<std::uint32_t>(norm.epsilon),
                                   .loops = shape.loop_trips > 1,
                                   .fragment_m = hardware.fragment_m,
                                   .fragment_n = hardware.fragment_n,
                                   .fragment_k = hardware.fragment_k,
                                   .has_spare_lanes = 8 * shape.team * shape.cells > kernel.a.size(2)},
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
                                   kernel.a.size(1),
                                   kernel.b.size(1),
                                   kernel.a.size(2),
                                   row_stride(kernel.a),
                                   row_stride(kernel.b),
                                   row_stride(kernel.out),
                                   row_stride(epilogue.residual),
                                   row_stride(kernel.normalized),
                                   shape.column_step,
                                   epilogue.scale},
                                  {.groups = shape.groups,
                                   .loop_trips = shape.loop_trips,
                                   .variant = shape.variant,
                                   .early_reads = {&kernel.b, &kernel.b_scales, &epilogue.bias, &norm.gain, &norm.bias},
                                   .polled_reads = std::move(polled),
                                   .epilogue = &epilogue,
                                   .relay = shape.relay});
}

}  // namespace pumice::vulkan
