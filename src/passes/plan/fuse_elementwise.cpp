#include <algorithm>

#include "passes/plan/passes.h"
#include "plan/kernels/elementwise.h"
#include "plan/schedule.h"

namespace pumice::passes {
namespace {

using plan::Elementwise;
using plan::Instruction;
using plan::View;

/// Appends `instruction`, which came from a kernel whose instructions now have the indices `placed`. Returns its new
/// index.
int append_instruction(Elementwise& kernel, Instruction instruction, const std::vector<int>& placed,
                       const std::vector<View>& inputs) {
  for (int& operand : instruction.operands) operand = operand < 0 ? -1 : placed[operand];
  if (instruction.input >= 0) {
    const View& view = inputs[instruction.input];
    const auto found = std::ranges::find(kernel.inputs, view);
    instruction.input = static_cast<int>(found - kernel.inputs.begin());
    if (found == kernel.inputs.end()) kernel.inputs.push_back(view);
  }
  const auto same_load = std::ranges::find_if(kernel.program, [&](const Instruction& other) {
    return instruction.op == ir::Op::input && other.op == instruction.op && other.input == instruction.input;
  });
  if (same_load != kernel.program.end()) return static_cast<int>(same_load - kernel.program.begin());
  kernel.program.push_back(instruction);
  return static_cast<int>(kernel.program.size()) - 1;
}

bool worth_joining(const Elementwise& producer, const View& read) {
  constexpr std::int64_t small = 1 << 16;
  if (read.elements() <= small) return true;
  // Reading through a broadcast would repeat the producer's work, and a transposition is fast only as a plain copy.
  return read.elements() <= producer.out.elements() && (read.is_unit(read.rank() - 1) || plan::is_copy(producer));
}

std::optional<Elementwise> joined_kernels(const Elementwise& producer, const Elementwise& reader) {
  const int storage = producer.out.storage;
  if (std::ranges::count(reader.inputs, storage, &View::storage) != 1 || reader.start.storage == storage) return {};
  const View& read = *std::ranges::find(reader.inputs, storage, &View::storage);
  if (!worth_joining(producer, read)) return {};

  std::vector<View> carried;
  for (const View& input : producer.inputs) {
    const std::optional<View> view = plan::remapped(read, producer.out, input);
    if (!view) return {};
    carried.push_back(*view);
  }

  Elementwise result = reader;
  result.inputs.clear();
  result.program.clear();
  std::vector<int> placed;
  for (const Instruction& instruction : producer.program)
    placed.push_back(append_instruction(result, instruction, placed, carried));
  const int produced = placed.back();
  placed.clear();
  for (const Instruction& instruction : reader.program) {
    const bool reads_producer = instruction.input >= 0 && reader.inputs[instruction.input].storage == storage;
    if (reads_producer && instruction.op == ir::Op::gather_elements) return {};
    placed.push_back(reads_producer ? produced : append_instruction(result, instruction, placed, reader.inputs));
  }
  if (result.inputs.size() > plan::max_elementwise_inputs || result.program.size() > plan::max_instructions) {
    return {};
  }
  return result;
}

}  // namespace

void fuse_elementwise(plan::Plan& plan, const plan::Target& target) {
  plan::Schedule schedule(plan);
  // Backwards, so that the two branches of a diamond are one kernel by the time their source is reached.
  for (int i = schedule.size() - 1; i >= 0; --i) {
    const auto* producer = schedule.get<Elementwise>(i);
    const int next = producer != nullptr && !producer->start ? schedule.sole_reader(producer->out) : -1;
    const auto* reader = next < 0 ? nullptr : schedule.get<Elementwise>(next);
    if (reader == nullptr || !schedule.can_delay(i, next) || plan::reads_storage_of(schedule[i], reader->out)) continue;
    std::optional<Elementwise> result = joined_kernels(*producer, *reader);
    if (!result) continue;
    plan::Kernel fused = std::move(*result);
    if (!fused.canonicalize(target)) continue;
    schedule.remove(i);
    schedule.replace(next, std::move(fused));
  }
  schedule.finish();
}

}  // namespace pumice::passes
