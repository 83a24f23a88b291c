#pragma once

#include <functional>

#include "ir/constant.h"
#include "ir/origin.h"
#include "plan/kernel.h"

namespace pumice::plan {

/// Memory that views point into.
struct Storage {
  enum class Kind {
    temporary,  ///< Part of the arena.
    binding,    ///< An input, state or output.
    constant,
  };
  Kind kind = Kind::temporary;
  DType dtype = DType::f32;
  std::int64_t elements = 0;
  int slot = -1;                  ///< A binding's index in `Runner::bind`.
  ir::ConstantPtr constant = {};  ///< Its `stored` type is this storage's.
  int block = -1;                 ///< A temporary's place: a block of the arena,
  std::size_t offset = 0;         ///< and bytes into it, a multiple of `arena_alignment`.
  ir::OriginPtr origin = {};      ///< Of the node that a temporary was made for, if any.

  std::size_t bytes() const { return elements * pumice::size_of(dtype); }
};

inline constexpr std::size_t arena_alignment = 256;

/// A graph as kernels in running order. Storages that no kernel names need no memory.
struct Plan {
  std::string name;
  std::vector<Storage> storages;
  std::vector<Kernel> kernels;
  std::vector<std::size_t> block_bytes;

  std::size_t arena_bytes() const;
  /// One kernel a line.
  std::string to_string() const;
};

/// What lowering needs to know of a backend.
struct Target {
  /// Whether a conv2d node should become a matmul over unfolded channels-last windows instead of a `Conv`.
  std::function<bool(const Node&)> conv_as_matmul = [](const Node&) { return false; };
  /// Whether a conv2d node's result should be channels-last even if its input is not.
  std::function<bool(const Node&)> wants_channels_last = [](const Node&) { return false; };
  /// Asked about the forms that kernel.h marks as optional: a fused norm, and attention's layouts.
  std::function<bool(const Kernel&)> accepts = [](const Kernel&) { return false; };
  /// Rows that are copied for a matmul start on multiples of this many elements.
  std::int64_t matmul_row_multiple = 1;
  /// Whether a matmul's operand is worth that copy merely because it is not so aligned.
  std::function<bool(const Matmul&)> wants_alignment = [](const Matmul&) { return false; };
  std::size_t max_block_bytes = SIZE_MAX;
};

}  // namespace pumice::plan
