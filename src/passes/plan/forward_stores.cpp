#include <algorithm>

#include "passes/plan/passes.h"
#include "plan/kernels/elementwise.h"
#include "plan/schedule.h"

namespace pumice::passes {
namespace {

using plan::Schedule;
using plan::View;

/// Whether the copy's destination may be written as early as its source is, and stand in for it afterwards.
bool can_forward(const Schedule& schedule, int index, const View& source, const View& destination) {
  if (!schedule.is_temporary(source) || source.elements() != schedule.storage_elements(source)) return false;
  if (schedule.is_updated_in_place(source)) return false;
  if (plan::any_between(schedule.readers(destination), *schedule.writers(source).begin(), index)) return false;
  const bool has_other_readers = schedule.readers(source).size() > 1;
  return !has_other_readers || (source.dtype == destination.dtype && !schedule.is_updated_in_place(destination));
}

/// The kernel with every view of `source`'s storage moved to `destination`'s.
std::optional<plan::Kernel> redirected(plan::Kernel kernel, const View& source, const View& destination,
                                       const plan::Target& target) {
  if (const auto* elementwise = kernel.as<plan::Elementwise>()) {
    // A gather reaches beyond its view, and a transposition is fast only as a copy of its own.
    const bool gathers = std::ranges::any_of(elementwise->program, [&](const plan::Instruction& instruction) {
      return instruction.op == ir::Op::gather_elements &&
             elementwise->inputs[instruction.input].storage == source.storage;
    });
    if (gathers || !source.is_unit(source.rank() - 1)) return std::nullopt;
  }
  const plan::Operands operands = kernel.operands();
  for (const std::vector<View*>& views : {operands.reads, operands.writes}) {
    for (View* view : views) {
      if (view->storage != source.storage) continue;
      const std::optional<View> moved = plan::remapped(*view, source, destination);
      if (!moved) return std::nullopt;
      *view = *moved;
    }
  }
  if (!kernel.canonicalize(target)) return std::nullopt;
  return kernel;
}

void forward_store(Schedule& schedule, int index, const View source, const View destination,
                   const plan::Target& target) {
  if (!can_forward(schedule, index, source, destination)) return;
  std::set<int> users = schedule.readers(source);
  users.insert(schedule.writers(source).begin(), schedule.writers(source).end());
  users.erase(index);
  std::vector<std::pair<int, plan::Kernel>> changes;
  for (const int user : users) {
    const bool reads_what_it_writes =
        schedule.readers(source).contains(user) && schedule.writers(destination).contains(user);
    std::optional<plan::Kernel> kernel = redirected(schedule[user], source, destination, target);
    if (!kernel || reads_what_it_writes) return;
    changes.emplace_back(user, std::move(*kernel));
  }
  schedule.remove(index);
  for (auto& [user, kernel] : changes) schedule.replace(user, std::move(kernel));
}

}  // namespace

void forward_stores(plan::Plan& plan, const plan::Target& target) {
  Schedule schedule(plan);
  for (int i = schedule.size() - 1; i >= 0; --i) {
    const auto* copy = schedule.get<plan::Elementwise>(i);
    if (copy != nullptr && plan::is_copy(*copy)) forward_store(schedule, i, copy->inputs[0], copy->out, target);
  }
  schedule.finish();
}

}  // namespace pumice::passes
