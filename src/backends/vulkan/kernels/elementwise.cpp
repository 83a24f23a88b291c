#include "shaders/elementwise.h"

#include "backends/vulkan/kernels/kernels.h"
#include "core/check.h"
#include "shaders/transpose.h"

namespace pumice::vulkan {
namespace {

using plan::View;

/// Encodes a float copy that turns its data, if both sides are long enough to fill the tiles.
bool encode_transposition(Encoder& encoder, const plan::Elementwise& kernel) {
  constexpr std::int64_t tile = 64, shortest_side = 16;
  if (!plan::is_copy(kernel) || !is_float(kernel.out.dtype) || kernel.out.rank() > 4) return false;
  const View& from = kernel.inputs[0];
  const View& to = kernel.out;
  const int columns = to.rank() - 1;
  int rows = -1;
  std::vector<int> batch;
  for (int axis = 0; axis < columns; ++axis) {
    if (from.stride(axis) < 0) return false;
    if (rows < 0 && from.stride(axis) == 1) {
      rows = axis;
    } else {
      batch.push_back(axis);
    }
  }
  if (rows < 0 || from.stride(columns) <= 1 || !to.is_unit(columns) ||
      std::min(to.size(rows), to.size(columns)) < shortest_side) {
    return false;
  }

  shaders::Transpose::Params params{encoder.pointer(from), encoder.pointer(to),  encoder.overflow_flag(), to.size(rows),
                                    to.size(columns),      from.stride(columns), to.stride(rows),         {1, 1}};
  for (std::size_t i = 0; i < batch.size(); ++i) {
    params.batch_sizes[i] = to.size(batch[i]);
    params.source_batch_strides[i] = from.stride(batch[i]);
    params.destination_batch_strides[i] = to.stride(batch[i]);
  }
  const std::int64_t planes = to.elements() / (to.size(rows) * to.size(columns));
  View rows_last = from;
  std::swap(rows_last.axes[rows], rows_last.axes[columns]);
  const bool has_vectors = to.size(rows) % 4 == 0 && to.size(columns) % 4 == 0 && all_aligned({&rows_last, &to}, 4);
  encoder.launch<shaders::Transpose>({.in_type = from.dtype, .out_type = to.dtype, .width = has_vectors ? 4 : 1},
                                     params,
                                     {planes * ceil_div(to.size(rows), tile) * ceil_div(to.size(columns), tile)});
  return true;
}

/// The bit fields are those that elementwise.comp lists.
std::uint32_t instruction_code(const plan::Instruction& instruction, const std::vector<plan::Instruction>& program) {
  static_assert(static_cast<int>(ir::Op::leaky_relu) < 64 && static_cast<int>(DType::boolean) < 16 &&
                plan::max_elementwise_inputs <= 8 && plan::max_instructions <= 32);
  const auto field = [](auto value, int shift) {
    return static_cast<std::uint32_t>(std::max(static_cast<int>(value), 0)) << shift;
  };
  const DType operand_dtype = instruction.operands[0] < 0 ? instruction.dtype : program[instruction.operands[0]].dtype;
  // Only a cast tells the float dtypes apart, so this lets more chains share a pipeline.
  const auto plain = [](DType dtype) { return is_float(dtype) ? DType::f32 : dtype; };
  return field(instruction.op, 0) |
         field(instruction.op == ir::Op::cast ? instruction.dtype : plain(instruction.dtype), 6) |
         field(plain(operand_dtype), 10) | field(instruction.input, 14) | field(instruction.operands[0], 17) |
         field(instruction.operands[1], 22) | field(instruction.operands[2], 27);
}

std::array<Word, 2> immediates_of(const plan::Instruction& instruction) {
  if (instruction.op == ir::Op::gather_elements) return {instruction.stride, instruction.limit};
  if (is_float(instruction.dtype)) return {std::bit_cast<std::uint32_t>(instruction.real), 0};
  return {static_cast<std::uint32_t>(instruction.integer), static_cast<std::uint32_t>(instruction.integer >> 32)};
}

}  // namespace

void encode(Encoder& encoder, const plan::Elementwise& kernel) {
  if (encode_transposition(encoder, kernel)) return;
  using Shader = shaders::Elementwise;
  Shader::Table table;
  Shader::Params params{.start = encoder.pointer(kernel.start),
                        .overflow = encoder.overflow_flag(),
                        .start_stride = kernel.start_stride,
                        .start_max = kernel.start_max};
  const int rank = kernel.out.rank();
  if (rank > std::ssize(table.sizes)) {
    fail(ErrorKind::unsupported, "Vulkan: an elementwise op over {} axes that do not merge; the limit is {}", rank,
         table.sizes.size());
  }
  const std::int64_t columns = kernel.out.size(rank - 1);
  // A small tensor is done soonest by as many threads as it can use.
  constexpr std::int64_t smallest_wide = 1 << 14;
  const int width = columns >= 4 && kernel.out.elements() >= smallest_wide ? 4 : 1;

  std::uint32_t types = 0, vector_mask = 0, repeat_mask = 0;
  const auto add_operand = [&](std::size_t slot, const View& view, bool may_be_vector) {
    // Strides may be negative, so indices start from the storage and not from the view.
    params.operands[slot] = encoder.pointer({view.storage, view.dtype});
    table.offsets[slot] = view.offset;
    for (int axis = 0; axis < rank; ++axis) table.strides[slot * table.sizes.size() + axis] = view.stride(axis);
    types |= static_cast<std::uint32_t>(view.dtype) << (4 * slot);
    if (may_be_vector && width == 4 && columns % 4 == 0 && is_float(view.dtype) && all_aligned({&view}, 4))
      vector_mask |= 1U << slot;
    if (view.stride(rank - 1) == 0) repeat_mask |= 1U << slot;
  };
  for (std::size_t i = 0; i < kernel.inputs.size(); ++i) add_operand(i, kernel.inputs[i], true);
  add_operand(params.operands.size() - 1, kernel.out, kernel.start_stride % 4 == 0);
  for (int axis = 0; axis < rank; ++axis) table.sizes[axis] = kernel.out.size(axis);

  // The store rounds as a last cast would, and it can tell an overflow from an infinity.
  std::vector<plan::Instruction> program = kernel.program;
  if (program.back().dtype == DType::f16 && kernel.out.dtype == DType::f16) program.back().dtype = DType::f32;
  std::array<Word, plan::max_instructions> codes;
  std::uint64_t ops = 0;
  for (std::size_t i = 0; i < kernel.program.size(); ++i) {
    ops |= std::uint64_t{1} << static_cast<int>(kernel.program[i].op);
    codes[i] = instruction_code(program[i], program);
    std::ranges::copy(immediates_of(kernel.program[i]), table.immediates.begin() + 2 * i);
  }
  Shader::Constants constants{.rank = rank,
                              .width = width,
                              .types = types,
                              .vector_mask = vector_mask,
                              .repeat_mask = repeat_mask,
                              .has_start = bool(kernel.start),
                              .instructions = kernel.program.size(),
                              .low_ops = ops & 0xFFFFFFFF,
                              .high_ops = ops >> 32};
  static_assert(sizeof constants == offsetof(Shader::Constants, instruction_0) + sizeof codes);
  std::memcpy(reinterpret_cast<std::byte*>(&constants) + offsetof(Shader::Constants, instruction_0), codes.data(),
              sizeof codes);

  const std::int64_t threads = kernel.out.elements() / columns * ceil_div(columns, width);
  params.thread_count = threads;
  params.table = encoder.table(table);
  const bool is_long = kernel.program.size() * width > 16 && !encoder.hardware().is_software;
  encoder.launch<Shader>(
      constants, params,
      {.groups = ceil_div(threads, default_threads), .variant = is_long ? &Shader::unrolled : nullptr});
}

}  // namespace pumice::vulkan
