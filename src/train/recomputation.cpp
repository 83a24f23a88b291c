#include "train/recomputation.h"

#include <pumice/ops.h>

#include "ir/ir.h"

namespace pumice::train {

Recomputation::Recomputation(const std::unordered_set<int>& varying, const std::vector<Value>& checkpoints)
    : varying_(varying) {
  for (const Value& value : checkpoints) kept_.insert(value.id());
}

Node Recomputation::copy_of(const Node& node) {
  if (const auto found = copies_.find(node.output().id()); found != copies_.end() && !kept_.contains(found->first)) {
    return found->second.node();
  }
  for (std::vector<Node> pending{node};;) {
    const Node next = pending.back();
    std::vector<Value> inputs = next.inputs();
    bool is_ready = true;
    for (Value& input : inputs) {
      if (!varying_.contains(input.id())) continue;
      Value& copy = copies_[input.id()];
      // These views move nothing, but `remove_duplicates` no longer sees that their readers repeat the forward pass.
      if (!copy && kept_.contains(input.id())) copy = squeeze(unsqueeze(input, 0), 0);
      is_ready = bool(copy);
      if (!is_ready) {
        pending.push_back(input.node());
        break;
      }
      input = copy;
    }
    if (!is_ready) continue;
    ir::set_origin(inputs[0].graph(), ir::origin_of(next));
    const std::vector<Value> results =
        ir::append(ir::definition_of(next), inputs, next.attributes(), ir::result_types(next));
    for (int i = 0; i < std::ssize(results); ++i) {
      if (!kept_.contains(next.output(i).id())) copies_[next.output(i).id()] = results[i];
    }
    pending.pop_back();
    if (pending.empty()) return results[0].node();
  }
}

}  // namespace pumice::train
