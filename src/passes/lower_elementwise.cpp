#include <algorithm>

#include "passes/lowering.h"
#include "passes/rewriter.h"

namespace pumice::passes {
namespace {

using ir::Op;
using plan::View;

/// Adds the step that yields `value`, and returns its index.
int load_operand(Lowering& lowering, plan::Elementwise& kernel, const Value& value) {
  const Value source = viewed_value(value);
  if (ir::op_of(source) == Op::constant && source.type().elements() == 1) {
    kernel.program.push_back(constant_step(source.node().constant(), value.dtype()));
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
    const bool is_broadcast = std::ranges::any_of(input.axes, [](const plan::Axis& axis) {
      return std::ranges::any_of(axis, [](const plan::Dim& dim) { return dim.size > 1 && dim.stride == 0; });
    });
    if (!is_broadcast && (chosen == nullptr || input.storage > chosen->storage)) chosen = &input;
  }
  return chosen != nullptr ? plan::memory_order(*chosen) : Shape{};
}

plan::Instruction gather_step(Lowering& lowering, plan::Elementwise& kernel, const Node& node) {
  const auto axis = static_cast<int>(node.attributes().integer("axis"));
  plan::Instruction step{.op = Op::gather_elements, .dtype = node.output().dtype()};
  step.operands[0] = load_operand(lowering, kernel, node.input(1));
  View table = lowering[node.input(0)];
  // With a flat table the kernel's dims always line up, so it is never copied after its axis is hidden below.
  if (std::ranges::any_of(table.axes, [](const plan::Axis& dims) { return dims.size() > 1; })) {
    table = lowering.relaid(table, table.dtype);
  }
  step.input = static_cast<int>(kernel.inputs.size());
  step.stride = table.stride(axis);
  step.limit = table.size(axis);
  table.axes[axis] = {{node.output().dim(axis), 0}};
  kernel.inputs.push_back(table);
  return step;
}

}  // namespace

plan::Instruction constant_step(const Tensor& scalar, DType dtype) {
  plan::Instruction step{.op = Op::constant, .dtype = dtype};
  if (is_float(dtype)) {
    step.real = scalar.to_vector<float>()[0];
  } else {
    step.integer = scalar.to(dtype).to_vector<std::int64_t>()[0];
  }
  return step;
}

void emit_elementwise(Lowering& lowering, plan::Elementwise kernel) {
  if (lowering.try_emit(kernel)) return;
  for (View& input : kernel.inputs) input = lowering.relaid(input, input.dtype);
  lowering.emit(std::move(kernel));
}

std::vector<View> lower_elementwise(Lowering& lowering, const Node& node) {
  const Op op = ir::op_of(node);
  plan::Elementwise kernel;
  plan::Instruction step{.op = op, .dtype = node.output().dtype()};
  if (op == Op::gather_elements) {
    step = gather_step(lowering, kernel, node);
  } else {
    const std::vector<Value> inputs = node.inputs();
    for (std::size_t i = 0; i < inputs.size(); ++i) step.operands[i] = load_operand(lowering, kernel, inputs[i]);
    if (op == Op::elu || op == Op::leaky_relu) step.real = static_cast<float>(node.attributes().real("alpha"));
  }
  kernel.program.push_back(step);
  View result = lowering.temporary(step.dtype, node.output().shape(), order_to_follow(kernel.inputs));
  kernel.out = result;
  emit_elementwise(lowering, std::move(kernel));
  return {result};
}

}  // namespace pumice::passes
