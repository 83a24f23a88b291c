#pragma once

#include "plan/lowering.h"

namespace pumice::plan {

/// ops::select_tokens. Everything is contiguous.
struct SelectTokens {
  View logits;
  View tokens, ancestors, scores, position, last, key_lengths, log;
  View rules, forced, suppressed, bad_words;
  View key = {};
  PUMICE_OPERANDS(reads(logits, rules, forced, suppressed, bad_words, key),
                  updates(tokens, ancestors, scores, position, last, key_lengths, log))

  std::int64_t slots() const { return log.size(0); }
  std::int64_t beams() const { return logits.size(0) / slots(); }
  std::int64_t vocabulary() const { return logits.size(1); }
  std::int64_t capacity() const { return tokens.size(1); }

  bool canonicalize(const Target&) {
    return all_contiguous({&logits, &tokens, &ancestors, &scores, &position, &last, &key_lengths, &log, &rules, &forced,
                           &suppressed, &bad_words, &key});
  }
  KernelCost cost() const { return cost_over("select_tokens", logits, 4); }

  static std::vector<View> lower(Lowering& lowering, const Node& node) {
    std::vector<View> state;
    for (int i = 1; i <= std::ssize(node.outputs()); ++i) state.push_back(lowering.writable(node, i));
    const auto read = [&](int i) { return i < std::ssize(node.inputs()) ? lowering.dense(node.input(i)) : View(); };
    lowering.emit(SelectTokens{read(0), state[0], state[1], state[2], state[3], state[4], state[5], state[6], read(8),
                               read(9), read(10), read(11), read(12)});
    return state;
  }
};

}  // namespace pumice::plan
