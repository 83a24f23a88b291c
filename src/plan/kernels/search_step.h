#pragma once

#include "plan/lowering.h"

namespace pumice::plan {

/// ops::search_step. Everything is contiguous.
struct SearchStep {
  View logits, rules, tokens, ancestors, scores, position, last, log;
  int beams = 1;
  PUMICE_OPERANDS(reads(logits, rules), updates(tokens, ancestors, scores, position, last, log), settings(beams))

  bool canonicalize(const Target&) {
    return all_contiguous({&logits, &rules, &tokens, &ancestors, &scores, &position, &last, &log});
  }
  KernelCost cost() const { return cost_over("search_step", logits, 4); }

  static std::vector<View> lower(Lowering& lowering, const Node& node) {
    std::vector<View> state;
    for (int i = 2; i < std::ssize(node.inputs()); ++i) state.push_back(lowering.writable(node, i));
    lowering.emit(SearchStep{lowering.dense(node.input(0)), lowering.dense(node.input(1)), state[0], state[1], state[2],
                             state[3], state[4], state[5], static_cast<int>(node.attributes().integer("beams"))});
    return state;
  }
};

}  // namespace pumice::plan
