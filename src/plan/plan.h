#pragma once

#include "ir/constant.h"
#include "ir/origin.h"
#include "plan/target.h"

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

}  // namespace pumice::plan
