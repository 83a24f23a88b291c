#pragma once

#include <pumice/device.h>

#include <cstdint>
#include <optional>

namespace pumice::vulkan {

/// The shape of one workgroup's share of a matmul.
struct MatmulTile {
  int m, n, k;
  int threads;
  int share_m = 0, share_n = 0;  ///< A thread's part on the portable tier, and a subgroup's on the KHR tier.
  int stages = 1;                ///< Each shader says what it means.
  double speed = 1;              ///< Multiply-adds a picosecond on each compute unit, once the device is full.
  double window_gain = 1;        ///< In speed, for a convolution: its windows overlap, and so hit the first cache.
  int ahead = 1;                 ///< The tiles of K that are being loaded into registers.
};

/// All that the choice of kernels depends on. It holds no handle, so plans can be made and tested without a device.
struct Hardware {
  Tier tier = Tier::portable;
  /// A CPU driver, whose compile time grows with the square of a shader's length. It gets the shortest variants.
  bool is_software = false;
  /// Whether a dispatch may wait for the one before it in its own shader.
  bool relays = false;
  /// Whether shaders may do arithmetic on pairs of f16, subnormals included.
  bool packs_f16 = false;
  /// Whether the dot product of four signed bytes is one instruction.
  bool dots_bytes = false;
  int compute_units = 8;
  int subgroup = 32;
  /// How many 32-bit values a thread can hold before the compiler spills them to memory.
  int registers = 256;
  /// The most shared memory that a workgroup should take for each of its subgroups, so that enough of them run at once.
  std::int64_t shared_bytes_each = 65536;
  int max_threads = 256;
  std::int64_t shared_bytes = 32768;
  int fragment_m = 16, fragment_n = 16, fragment_k = 16;
  /// Of one tensor: an allocation's limit, and at most what a 32-bit offset reaches.
  std::size_t max_bytes = std::size_t{1} << 31;
  /// Lavapipe ends an invocation's loops, silently, after so many trips in all.
  std::int64_t max_loop_trips = INT64_MAX;
  /// These replace `MatmulTile::speed`.
  std::vector<TileSpeed> tile_speeds = {};
  /// For timing one tile.
  std::optional<MatmulTile> forced_tile = {};
};

}  // namespace pumice::vulkan
