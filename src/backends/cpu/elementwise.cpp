// Interprets an elementwise program over tiles, one instruction for a whole tile at a time.

#include <array>

#include "backends/cpu/integers.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/ramps.h"
#include "core/convert.h"

namespace pumice::cpu {
namespace {

/// Enough to hide the interpreter's cost, and few enough that a program's values stay in the first-level cache.
constexpr Index tile_elements = 1024;

/// One tile of the result, and the values of the instructions so far: f32 for floats, and i64 for all else.
class ElementwiseTile {
 public:
  ElementwiseTile(const Simd& simd, const plan::Elementwise& kernel, Index rows, Index columns, std::int64_t* registers)
      : simd_(simd), kernel_(kernel), rows_(rows), columns_(columns), count_(rows * columns), registers_(registers) {}

  void run(const std::vector<RampStep>& steps, const Block* inputs, const Block& out) {
    const std::size_t last = kernel_.program.size() - 1;
    for (std::size_t i = 0; i <= last; ++i) {
      if (steps[i].is_absorbed) continue;
      const plan::Instruction& instruction = kernel_.program[i];
      void* target = registers_ + (i + 1) * tile_elements;
      if (i == last && is_float(instruction.dtype) && out.is_direct(columns_)) {
        if (instruction.op == ir::Op::input) {
          return load_block(simd_, inputs[instruction.input], rows_, columns_, out.start.as<float>(), out.row);
        }
        if (is_dense(out)) target = out.start.data;
      }
      values_[i] = is_float(instruction.dtype)
                       ? static_cast<const void*>(run_float(instruction, steps[i], inputs, static_cast<float*>(target)))
                       : run_integer(instruction, inputs, static_cast<std::int64_t*>(target));
    }
    if (values_[last] == out.start.data) return;
    if (is_float(kernel_.program[last].dtype)) {
      store_block(simd_, static_cast<const float*>(values_[last]), columns_, rows_, columns_, out);
    } else {
      store_block(static_cast<const std::int64_t*>(values_[last]), columns_, rows_, columns_, out);
    }
  }

 private:
  bool is_dense(const Block& block) const { return block.is_direct(columns_) && (rows_ == 1 || block.row == columns_); }
  bool has_float_operand(const plan::Instruction& instruction) const {
    return is_float(kernel_.program[instruction.operands[0]].dtype);
  }
  template <class T>
  const T* operand(const plan::Instruction& instruction, int index) const {
    return static_cast<const T*>(values_[instruction.operands[index]]);
  }

  const float* run_float(const plan::Instruction& instruction, const RampStep& step, const Block* inputs,
                         float* out) const {
    if (step.source >= 0) {
      const void* factors = step.factor < 0 ? nullptr : values_[step.factor];
      simd_.ramp(step.ramp, static_cast<const float*>(values_[step.source]), static_cast<const float*>(factors), out,
                 count_);
      return out;
    }
    switch (instruction.op) {
      case ir::Op::input:
        if (is_dense(inputs[instruction.input])) return inputs[instruction.input].start.as<float>();
        load_block(simd_, inputs[instruction.input], rows_, columns_, out, columns_);
        break;
      case ir::Op::gather_elements: gather_floats(instruction, inputs[instruction.input], out); break;
      case ir::Op::constant: std::fill_n(out, count_, instruction.real); break;
      case ir::Op::cast: return cast_to_float(instruction, out);
      case ir::Op::select:
        select_values(operand<std::int64_t>(instruction, 0), operand<float>(instruction, 1),
                      operand<float>(instruction, 2), out, count_);
        break;
      default:
        if (instruction.operands[1] < 0) {
          simd_.unary(instruction.op, instruction.real, operand<float>(instruction, 0), out, count_);
        } else {
          simd_.binary(instruction.op, operand<float>(instruction, 0), operand<float>(instruction, 1), out, count_);
        }
    }
    return out;
  }

  const std::int64_t* run_integer(const plan::Instruction& instruction, const Block* inputs, std::int64_t* out) const {
    const auto integers = [&](int index) { return operand<std::int64_t>(instruction, index); };
    switch (instruction.op) {
      case ir::Op::input: load_block(inputs[instruction.input], rows_, columns_, out, columns_); break;
      case ir::Op::gather_elements:
        gather(instruction, inputs[instruction.input],
               [&](const Block& from, Index at, Index count) { load_block(from, 1, count, out + at, count); });
        break;
      case ir::Op::constant: std::fill_n(out, count_, instruction.integer); break;
      case ir::Op::cast:
        if (has_float_operand(instruction)) {
          convert(operand<float>(instruction, 0), DType::f32, registers_, instruction.dtype, count_);
          convert(registers_, instruction.dtype, out, DType::i64, count_);
        } else {
          wrap_integers(instruction.dtype, integers(0), out, count_);
        }
        break;
      case ir::Op::select: select_values(integers(0), integers(1), integers(2), out, count_); break;
      default:
        if (has_float_operand(instruction)) {
          compare_floats(instruction.op, operand<float>(instruction, 0), operand<float>(instruction, 1), out, count_);
        } else {
          integer_op(instruction.op, integers(0), integers(instruction.operands[1] < 0 ? 0 : 1), out, count_);
          if (instruction.op != ir::Op::equal && instruction.op != ir::Op::less)
            wrap_integers(instruction.dtype, out, out, count_);
        }
    }
    return out;
  }

  const float* cast_to_float(const plan::Instruction& instruction, float* out) const {
    const bool from_float = has_float_operand(instruction);
    if (!from_float) convert(operand<std::int64_t>(instruction, 0), DType::i64, out, DType::f32, count_);
    const float* wide = from_float ? operand<float>(instruction, 0) : out;
    if (instruction.dtype == DType::f32) return wide;
    simd_.narrow(wide, registers_, instruction.dtype, count_);
    simd_.widen(registers_, instruction.dtype, out, count_);
    return out;
  }

  static Index clamped_index(const plan::Instruction& instruction, Index index) {
    return std::clamp<Index>(index + (index < 0 ? instruction.limit : 0), 0, instruction.limit - 1);
  }

  void gather_floats(const plan::Instruction& instruction, const Block& from, float* out) const {
    // Where the gathered axis is the innermost, there are no runs to copy.
    if (from.column != 0 || from.start.dtype != DType::f32) {
      return gather(instruction, from, [&](const Block& run, Index at, Index count) {
        load_block(simd_, run, 1, count, out + at, count);
      });
    }
    const auto* indices = operand<std::int64_t>(instruction, 0);
    for (Index r = 0; r < rows_; ++r, indices += columns_, out += columns_) {
      const float* row = from.at(r, 0).start.as<float>();
      for (Index c = 0; c < columns_; ++c) out[c] = row[clamped_index(instruction, indices[c]) * instruction.stride];
    }
  }

  /// Calls `load(source, position in the tile, count)` for each run of equal indices, such as a row of a table.
  template <class Load>
  void gather(const plan::Instruction& instruction, const Block& from, Load load) const {
    const auto* indices = operand<std::int64_t>(instruction, 0);
    for (Index r = 0; r < rows_; ++r, indices += columns_) {
      for (Index c = 0, end = 0; c < columns_; c = end) {
        while (end < columns_ && indices[end] == indices[c]) ++end;
        const Index index = clamped_index(instruction, indices[c]);
        load(Block{from.at(r, c).start + index * instruction.stride, 0, from.column}, r * columns_ + c, end - c);
      }
    }
  }

  const Simd& simd_;
  const plan::Elementwise& kernel_;
  Index rows_, columns_, count_;
  std::int64_t* registers_;  ///< A spare tile, then one for each instruction.
  std::array<const void*, plan::max_instructions> values_ = {};
};

class ElementwiseOperator final : public Operator {
 public:
  explicit ElementwiseOperator(const plan::Elementwise& kernel)
      : kernel_(kernel),
        steps_(find_ramps(kernel.program)),
        shape_(kernel.out.shape()),
        column_axis_(kernel.out.rank() - 1),
        registers_(scratch.reserve<std::int64_t>((std::ssize(kernel.program) + 1) * tile_elements)) {
    // A tile spans the result's innermost axis and one other. If an input runs along another axis, the tile takes that
    // one and is square, so that both use whole cache lines.
    row_axis_ = column_axis_ - 1;
    Index widest = tile_elements;
    for (const plan::View& input : kernel.inputs) {
      for (int axis = 0; axis < column_axis_; ++axis) {
        if (input.stride(axis) != 1 || std::abs(input.stride(column_axis_)) <= 1) continue;
        row_axis_ = axis;
        widest = tile_elements / std::min<Index>(shape_[axis], 32);
      }
    }
    tile_shape_.assign(shape_.size(), 1);
    tile_shape_[column_axis_] = std::min(shape_[column_axis_], widest);
    if (row_axis_ >= 0) tile_shape_[row_axis_] = std::min(shape_[row_axis_], tile_elements / tile_shape_[column_axis_]);
    for (int axis = 0; axis <= column_axis_; ++axis) tiles_ *= ceil_div(shape_[axis], tile_shape_[axis]);
  }

  void run(const Context& context) const override {
    const std::size_t inputs = kernel_.inputs.size();
    Blocks origins;
    for (std::size_t i = 0; i <= inputs; ++i) {
      const plan::View& view = view_at(i);
      origins[i] = {context.at(view), row_axis_ < 0 ? 0 : view.stride(row_axis_), view.stride(column_axis_)};
    }
    if (const auto* start = context.at(kernel_.start).as<const std::int32_t>()) {
      origins[inputs].start =
          origins[inputs].start + std::clamp<Index>(*start, 0, kernel_.start_max) * kernel_.start_stride;
    }
    context.each_item(tiles_, tile_elements,
                      [&](Index tile, std::byte* memory) { run_tile(context.simd, origins, tile, memory); });
  }

 private:
  /// The inputs, then the result.
  using Blocks = std::array<Block, plan::max_elementwise_inputs + 1>;
  const plan::View& view_at(std::size_t i) const { return i < kernel_.inputs.size() ? kernel_.inputs[i] : kernel_.out; }

  void run_tile(const Simd& simd, Blocks blocks, Index tile, std::byte* memory) const {
    const std::size_t inputs = kernel_.inputs.size();
    Index rows = 1, columns = 1;
    for (int axis = column_axis_; axis >= 0; --axis) {
      const Index along = ceil_div(shape_[axis], tile_shape_[axis]);
      const Index first = tile % along * tile_shape_[axis];
      tile /= along;
      if (axis == column_axis_) columns = std::min(tile_shape_[axis], shape_[axis] - first);
      if (axis == row_axis_) rows = std::min(tile_shape_[axis], shape_[axis] - first);
      for (std::size_t i = 0; i <= inputs; ++i) blocks[i].start = blocks[i].start + first * view_at(i).stride(axis);
    }
    ElementwiseTile(simd, kernel_, rows, columns, registers_.in(memory)).run(steps_, blocks.data(), blocks[inputs]);
  }

  const plan::Elementwise& kernel_;
  std::vector<RampStep> steps_;
  Shape shape_, tile_shape_;
  int column_axis_, row_axis_ = -1;
  Index tiles_ = 1;
  Slot<std::int64_t> registers_;
};

}  // namespace

OperatorPtr make_operator(const plan::Elementwise& kernel, const Setup& /*setup*/) {
  return std::make_unique<ElementwiseOperator>(kernel);
}

}  // namespace pumice::cpu
