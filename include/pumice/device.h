#pragma once

#include <memory>
#include <string>
#include <vector>

#include <pumice/profile.h>
#include <pumice/tensor.h>

namespace pumice {

class Backend;
class Buffer;

namespace runtime {
struct DeviceData;
struct Access;
}  // namespace runtime

/// How Vulkan multiplies f16 matrices: with plain arithmetic, VK_KHR_cooperative_matrix or VK_NV_cooperative_matrix2.
enum class Tier { automatic, portable, khr, nv };

enum class Precision {
  automatic,  ///< `DeviceInfo::precision`.
  f32,        ///< Nothing is lowered: the graph runs in the dtypes it declares.
  f16,        ///< Matrix work and the activations around it are stored as f16. Sums stay f32.
  int8,       ///< As `automatic`, with constant matrices quantised by output channel.
};

PUMICE_API std::string to_string(Tier tier);            ///< "auto", "portable", "khr" or "nv"
PUMICE_API std::string to_string(Precision precision);  ///< "auto", "f32", "f16" or "int8"

struct DeviceOptions {
  /// CPU threads. 0 follows the affinity mask and the cgroup quota.
  int threads = 0;
  /// Opening a Vulkan device that lacks this tier is an error.
  Tier tier = Tier::automatic;
  /// Whether compiled Vulkan pipelines are kept on disk.
  bool pipeline_cache = true;
  /// Where they are kept; empty for `$XDG_CACHE_HOME/pumice` or `~/.cache/pumice`.
  std::string cache_folder = {};
  /// Runs under the Vulkan validation layers, synchronisation checks included. A finding is thrown as an error.
  bool validate = false;
  /// Whether a small Vulkan kernel may start while the one before it runs, on drivers where that is safe.
  /// The results have the same bits either way.
  bool relay = true;
  /// Whether opening a Vulkan device checks known answers, and steps down from a tier that gets them wrong. The result
  /// is kept with the pipelines, so it runs once for each driver version.
  bool self_check = true;
  /// Whether opening a Vulkan device times its tier's matmul tiles, which takes seconds. The speeds are kept with the
  /// pipelines, and steer the choice of tiles and of the tier whenever the device is opened after that.
  bool tune = false;
};

/// What `DeviceOptions::tune` measured.
struct TileSpeed {
  std::string tile;
  double gflops = 0;  ///< 0 for a tile that failed or gave wrong answers. It is then never chosen.
};

struct DeviceInfo {
  std::string id;                           ///< What `Device::open` takes: "cpu", "vulkan:0".
  std::string description;                  ///< The hardware and its driver or instruction set.
  bool is_gpu = false;                      ///< False for a software Vulkan driver.
  Precision precision = Precision::f32;     ///< What `Precision::automatic` means here: f32 or f16.
  std::vector<Tier> tiers = {};             ///< Those it has, slowest first. Empty outside Vulkan.
  Tier tier = Tier::automatic;              ///< The one in use.
  std::size_t memory_bytes = 0;             ///< 0 when unknown.
  std::string note = {};                    ///< Why `auto` passed over the GPUs or over a tier, if it did.
  std::vector<TileSpeed> tile_speeds = {};  ///< Empty unless the device has been tuned.
};

/// An open backend. Copies refer to the same device, and any thread may use them.
/// Work on a device takes effect in the order in which one thread submits it.
/// After a fork, only the parent can use it.
class PUMICE_API Device {
 public:
  /// "auto" (the best real GPU, else the CPU), "cpu", "vulkan", "vulkan:1", "reference" or a registered name.
  static Device open(const std::string& id = "auto", const DeviceOptions& options = {});
  static std::vector<DeviceInfo> list();
  explicit Device(std::shared_ptr<Backend> backend);

  const DeviceInfo& info() const;
  Backend& backend() const;
  /// The most memory that this device's buffers have held at once.
  std::size_t peak_memory_bytes() const;

  /// Times every kernel that any session runs from here on. Runs are slower meanwhile, and synchronous.
  void start_profile() const;
  Profile stop_profile() const;

 private:
  friend struct runtime::Access;
  std::shared_ptr<runtime::DeviceData> data_;
};

/// A dense row-major array in a device's memory. Copies share their data.
class PUMICE_API DeviceTensor {
 public:
  /// Filled with zeros.
  DeviceTensor(const Device& device, TensorType type);
  /// Uploads `tensor`. A template, so that `DeviceTensor(device, {dtype, shape})` is not ambiguous.
  template <class = void>
  DeviceTensor(const Device& device, const Tensor& tensor) : DeviceTensor(device, tensor.type()) {
    write(tensor);
  }
  /// Over a buffer that came from this device's backend.
  DeviceTensor(const Device& device, TensorType type, std::shared_ptr<Buffer> buffer);

  const Device& device() const { return device_; }
  const TensorType& type() const { return type_; }
  const std::shared_ptr<Buffer>& buffer() const { return buffer_; }
  /// The start of the same memory as another type, which must not be larger than the buffer.
  DeviceTensor as(TensorType type) const;

  /// The shape must match; one float dtype is converted to another. The source is free once this returns.
  void write(const Tensor& tensor) const;
  void write_bytes(std::size_t offset, const void* source, std::size_t bytes) const;
  /// Reads wait for the work submitted before them.
  Tensor read() const;
  void read_bytes(std::size_t offset, void* destination, std::size_t bytes) const;
  /// Copies between tensors of one device without leaving it. The ranges must not overlap.
  void copy_bytes(std::size_t offset, const DeviceTensor& source, std::size_t source_offset, std::size_t bytes) const;

 private:
  Device device_;
  TensorType type_;
  std::shared_ptr<Buffer> buffer_;
};

}  // namespace pumice
