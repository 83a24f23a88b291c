#pragma once

// The kernels of <pumice/array_ops.h>. Operands are contiguous, and of the dtypes that their nodes have.

#include <pumice/array_ops.h>

#include "plan/lowering.h"

namespace pumice::plan {

/// [rows, N]
struct Cumsum {
  View x, out;
  PUMICE_OPERANDS(reads(x), writes(out))

  bool canonicalize(const Target&) { return all_contiguous({&x, &out}) && out.dtype == x.dtype; }
  KernelCost cost() const { return cost_over("cumsum", x, 1); }

  static std::vector<View> lower(Lowering& lowering, const Node& node) {
    const View out = lowering.result(node);
    lowering.emit(Cumsum{lowering.dense(node.input(0)), out});
    return {out};
  }
};

/// x [rows, N] to the first indices in order, out [rows, k].
struct Argsort {
  View x, out;
  bool descending = false;
  PUMICE_OPERANDS(reads(x), writes(out), settings(descending))

  bool canonicalize(const Target&) { return all_contiguous({&x, &out}) && out.dtype == DType::i32; }
  KernelCost cost() const { return cost_over("argsort", x, 16); }

  static std::vector<View> lower(Lowering& lowering, const Node& node) {
    const View out = lowering.result(node);
    lowering.emit(Argsort{lowering.dense(node.input(0)), out, node.attributes().integer("descending") != 0});
    return {out};
  }
};

/// x and out [B, R, C], indices [B, U] from 0 to R - 1, and values [B, U, C].
struct Scatter {
  View x, indices, values, out;
  ScatterMode mode = ScatterMode::replace;
  PUMICE_OPERANDS(reads(x, indices, values), writes(out), settings(mode))

  bool canonicalize(const Target&) { return all_contiguous({&x, &indices, &values, &out}) && out.dtype == x.dtype; }
  KernelCost cost() const { return cost_over("scatter", values, 1); }

  static std::vector<View> lower(Lowering& lowering, const Node& node) {
    const View out = lowering.result(node);
    lowering.emit(Scatter{lowering.dense(node.input(0)), lowering.dense(node.input(1)), lowering.dense(node.input(2)),
                          out, static_cast<ScatterMode>(node.attributes().integer("mode"))});
    return {out};
  }
};

/// Row i of out [N, 4] is Philox of the counter (i, 0, key[2], key[3]) under (key[0], key[1]).
struct RandomBits {
  View key, out;
  PUMICE_OPERANDS(reads(key), writes(out))

  bool canonicalize(const Target&) { return all_contiguous({&key, &out}) && out.dtype == DType::i32; }
  KernelCost cost() const { return cost_over("random_bits", out, 20); }

  static std::vector<View> lower(Lowering& lowering, const Node& node) {
    const View out = lowering.result(node);
    lowering.emit(RandomBits{lowering.dense(node.input(0)), out});
    return {out};
  }
};

}  // namespace pumice::plan
