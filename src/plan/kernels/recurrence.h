#pragma once

#include "plan/lowering.h"

namespace pumice::plan {

/// An LSTM or GRU over gates [T, B, G], which hold the inputs' share. weight is [G, H], bias [G], start [B, S],
/// lengths [B] or absent, and out [T, B, S]. A state is the hidden vector, and then an LSTM's cell.
/// All are contiguous, and f32 but for the i32 lengths.
struct Recurrence {
  View gates, weight, bias, start, lengths, out;
  bool reverse = false;
  PUMICE_OPERANDS(reads(gates, weight, bias, start, lengths), writes(out), settings(reverse))

  bool is_lstm() const { return weight.size(0) == 4 * weight.size(1); }

  bool canonicalize(const Target&) {
    return all_contiguous({&gates, &weight, &bias, &start, &lengths, &out}) && out.dtype == DType::f32;
  }
  KernelCost cost() const {
    return cost_over(is_lstm() ? "lstm" : "gru", gates, 2 * static_cast<double>(weight.size(1)));
  }

  static std::vector<View> lower(Lowering& lowering, const Node& node) {
    std::vector<View> in;
    for (const Value& input : node.inputs()) in.push_back(lowering.dense(input));
    in.resize(5);
    const View out = lowering.result(node);
    lowering.emit(Recurrence{in[0], in[1], in[2], in[3], in[4], out, node.attributes().integer("reverse") != 0});
    return {out};
  }
};

}  // namespace pumice::plan
