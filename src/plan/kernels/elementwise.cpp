#include "plan/kernels/elementwise.h"

#include <algorithm>

namespace pumice::plan {
namespace {

using ir::Op;

/// Adds the instruction that yields `value`, and returns its index.
int load_operand(Lowering& lowering, Elementwise& kernel, const Value& value) {
  const Value source = ir::viewed_value(value);
  if (ir::op_of(source) == Op::constant && source.type().elements() == 1) {
    kernel.program.push_back(constant_instruction(source.node().constant(), value.dtype()));
  } else {
    const auto found = std::ranges::find(kernel.inputs, lowering[value]);
    kernel.program.push_back({.dtype = value.dtype(), .input = static_cast<int>(found - kernel.inputs.begin())});
    if (found == kernel.inputs.end()) kernel.inputs.push_back(lowering[value]);
  }
  return static_cast<int>(kernel.program.size()) - 1;
}

/// The memory order of the newest input that is not broadcast, so that a channels-last tensor stays so and its
/// producer can absorb this kernel.
Shape order_to_follow(const std::vector<View>& inputs) {
  const View* chosen = nullptr;
  for (const View& input : inputs) {
    const bool is_broadcast = std::ranges::any_of(input.axes, [](const Axis& axis) {
      return std::ranges::any_of(axis, [](const Dim& dim) { return dim.size > 1 && dim.stride == 0; });
    });
    if (!is_broadcast && (chosen == nullptr || input.storage > chosen->storage)) chosen = &input;
  }
  return chosen != nullptr ? memory_order(*chosen) : Shape{};
}

Instruction gather_instruction(Lowering& lowering, Elementwise& kernel, const Node& node) {
  const auto axis = static_cast<int>(node.attributes().integer("axis"));
  Instruction instruction{.op = Op::gather_elements, .dtype = node.output().dtype()};
  instruction.operands[0] = load_operand(lowering, kernel, node.input(1));
  View table = lowering[node.input(0)];
  // With a flat table the kernel's dims always line up, so it is never copied after its axis is hidden below.
  if (std::ranges::any_of(table.axes, [](const Axis& dims) { return dims.size() > 1; })) {
    table = lowering.materialize(table, table.dtype);
  }
  instruction.input = static_cast<int>(kernel.inputs.size());
  instruction.stride = table.stride(axis);
  instruction.limit = table.size(axis);
  table.axes[axis] = {{node.output().dim(axis), 0}};
  kernel.inputs.push_back(table);
  return instruction;
}

}  // namespace

bool Elementwise::canonicalize(const Target&) {
  std::vector<View*> views{&out};
  for (View& input : inputs) views.push_back(&input);
  for (int axis = 0; axis < out.rank(); ++axis) {
    if (!share_axis(views, axis, SIZE_MAX)) return false;
  }
  for (View* view : views) {
    std::vector<Axis> flat{Axis(1)};
    for (const Axis& axis : view->axes) {
      for (const Dim& dim : axis) flat.push_back({dim});
    }
    view->axes = std::move(flat);
  }
  // As one axis in the output's order, refining joins whatever continues in every view.
  const Shape order = memory_order(out);
  for (View* view : views) {
    Axis dims;
    for (const std::int64_t axis : order) dims.push_back(view->axes[axis][0]);
    view->axes = {dims};
  }
  share_axis(views, 0, SIZE_MAX);
  for (View* view : views) {
    const Axis dims = view->axes[0];
    view->axes.clear();
    for (const Dim& dim : dims) view->axes.push_back({dim});
  }
  return true;
}

KernelCost Elementwise::cost() const {
  const auto ops =
      std::ranges::count_if(program, [](const Instruction& instruction) { return !ir::is_leaf(instruction.op); });
  const std::string what = ops > 0 ? fmt::format("elementwise({})", ops) : inputs.empty() ? "fill" : "copy";
  return cost_over(what.c_str(), out, static_cast<double>(ops));
}

std::vector<Instruction> copy_program(DType dtype) { return {{.op = ir::Op::input, .dtype = dtype, .input = 0}}; }

bool is_copy(const Elementwise& kernel) {
  if (kernel.start || kernel.inputs.size() != 1) return false;
  return std::ranges::all_of(kernel.program, [&](const Instruction& instruction) {
    const bool rounds_as_the_store_does = instruction.dtype == DType::f32 || instruction.dtype == kernel.out.dtype;
    return instruction.op == ir::Op::input || (instruction.op == ir::Op::cast && is_float(kernel.inputs[0].dtype) &&
                                               is_float(instruction.dtype) && rounds_as_the_store_does);
  });
}

Instruction constant_instruction(const Tensor& scalar, DType dtype) {
  Instruction instruction{.op = Op::constant, .dtype = dtype};
  if (is_float(dtype)) {
    instruction.real = scalar.to_vector<float>()[0];
  } else {
    instruction.integer = scalar.to(dtype).to_vector<std::int64_t>()[0];
  }
  return instruction;
}

void emit_elementwise(Lowering& lowering, Elementwise kernel) {
  if (lowering.try_emit(kernel)) return;
  for (View& input : kernel.inputs) input = lowering.materialize(input, input.dtype);
  lowering.emit(std::move(kernel));
}

std::vector<View> Elementwise::lower(Lowering& lowering, const Node& node) {
  const Op op = ir::op_of(node);
  Elementwise kernel;
  Instruction instruction{.op = op, .dtype = node.output().dtype()};
  if (op == Op::gather_elements) {
    instruction = gather_instruction(lowering, kernel, node);
  } else {
    const std::vector<Value> inputs = node.inputs();
    for (std::size_t i = 0; i < inputs.size(); ++i) instruction.operands[i] = load_operand(lowering, kernel, inputs[i]);
    if (op == Op::elu || op == Op::leaky_relu) instruction.real = static_cast<float>(node.attributes().real("alpha"));
  }
  kernel.program.push_back(instruction);
  View result = lowering.temporary(instruction.dtype, node.output().shape(), order_to_follow(kernel.inputs));
  kernel.out = result;
  emit_elementwise(lowering, std::move(kernel));
  return {result};
}

}  // namespace pumice::plan
