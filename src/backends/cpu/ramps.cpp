#include "backends/cpu/ramps.h"

#include <algorithm>
#include <cmath>

namespace pumice::cpu {

std::vector<RampStep> find_ramps(const std::vector<plan::Instruction>& program) {
  constexpr std::array order = {ir::Op::multiply, ir::Op::add, ir::Op::maximum, ir::Op::minimum};
  constexpr std::array numbers = {&Ramp::scale, &Ramp::offset, &Ramp::low, &Ramp::high};
  constexpr int factor_stage = 4;
  std::vector<int> readers(program.size()), last_stage(program.size());
  for (const plan::Instruction& instruction : program) {
    for (const int operand : instruction.operands) {
      if (operand >= 0) ++readers[operand];
    }
  }
  std::vector<RampStep> steps(program.size());
  const auto is_number = [&](int i) { return program[i].op == ir::Op::constant && !std::isnan(program[i].real); };
  const auto can_extend = [&](int i, int stage) {
    return steps[i].source >= 0 && readers[i] == 1 && last_stage[i] < stage;
  };
  for (std::size_t i = 0; i < program.size(); ++i) {
    const plan::Instruction& instruction = program[i];
    const int stage = static_cast<int>(std::ranges::find(order, instruction.op) - order.begin());
    if (stage == std::ssize(order) || !is_float(instruction.dtype)) continue;
    const auto extend = [&](int earlier) {
      steps[i] = steps[earlier];
      steps[earlier].is_absorbed = true;
    };
    int x = instruction.operands[0], y = instruction.operands[1];
    // A maximum of 0 and -0 depends on their order.
    if (stage < 2 && is_number(x)) std::swap(x, y);
    if (is_number(y)) {
      steps[i].source = x;
      if (can_extend(x, stage)) extend(x);
      steps[i].ramp.*numbers[stage] = program[y].real;
      steps[y].is_absorbed = --readers[y] == 0;
      last_stage[i] = stage;
    } else if (instruction.op == ir::Op::multiply && (can_extend(x, factor_stage) || can_extend(y, factor_stage))) {
      if (!can_extend(x, factor_stage)) std::swap(x, y);
      extend(x);
      steps[i].factor = y;
      last_stage[i] = factor_stage;
    }
  }
  return steps;
}

}  // namespace pumice::cpu
