#pragma once

// The interface that every backend implements, in the tree or outside it. docs/backends.md explains it.

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include <pumice/compile.h>

namespace pumice {

/// Device memory. Transfers take effect in order with the runs submitted around them. Callers check the ranges.
class PUMICE_API Buffer {
 public:
  virtual ~Buffer() = default;
  virtual std::size_t size() const = 0;
  virtual void write(std::size_t offset, const void* source, std::size_t bytes) = 0;
  virtual void read(std::size_t offset, void* destination, std::size_t bytes) const = 0;
  /// `source` belongs to the same backend. The default goes through the host.
  virtual void copy(std::size_t offset, const Buffer& source, std::size_t source_offset, std::size_t bytes);
};

/// One session's side of a program: its scratch memory, and whatever it has recorded.
class PUMICE_API Runner {
 public:
  virtual ~Runner() = default;
  /// One buffer for each of the graph's `inputs()`, then `states()`, then `outputs()`.
  /// Called before the first `submit` and whenever one changes.
  virtual void bind(const std::vector<std::shared_ptr<Buffer>>& buffers) = 0;
  /// Runs the graph `times` times. It may return before they finish. Each run ends by storing `updates()`.
  virtual void submit(int times) = 0;
  virtual void wait() {}
  /// Runs once, waits, and returns each kernel's time from the start. The default times the run as a whole.
  virtual std::vector<KernelTime> profile();
};

/// A compiled graph. Several threads may call it at once.
class PUMICE_API Program {
 public:
  virtual ~Program() = default;
  /// The program outlives its runners, and the backend its programs.
  virtual std::unique_ptr<Runner> make_runner() const = 0;
  virtual PlanCounts counts() const { return {}; }
  virtual std::string describe() const { return {}; }
};

/// The buffers of one `Parameters`. A key is a constant's `Node::name()` plus whatever names the packing.
/// It outlives the program, and keeps each buffer that the program found or stored for at least as long.
class PUMICE_API WeightCache {
 public:
  virtual ~WeightCache() = default;
  /// Null when absent.
  virtual std::shared_ptr<Buffer> find(const std::string& key) const = 0;
  virtual void store(const std::string& key, std::shared_ptr<Buffer> buffer) = 0;
};

/// One open device. Several threads may call it at once.
class PUMICE_API Backend {
 public:
  virtual ~Backend() = default;
  virtual DeviceInfo info() const = 0;
  /// Filled with zeros. `bytes` may be 0.
  virtual std::shared_ptr<Buffer> allocate(std::size_t bytes) = 0;
  /// Whether to keep a composite node whole. Those refused are decomposed; primitives are never asked about.
  virtual bool supports(const Node& /*composite*/) const { return false; }
  /// `graph` holds inputs, states, constants, primitives and the composites that `supports` accepted.
  /// `options.precision` is never `automatic`, and f16 is already applied to the graph.
  virtual std::unique_ptr<Program> compile(const Graph& graph, const CompileOptions& options, WeightCache& weights) = 0;
  virtual std::size_t peak_memory_bytes() const { return 0; }
  /// As `allocate`, for one thread to copy results into and read. Such a read need not wait for the runs that were
  /// submitted after the copy. It is never bound to a runner, nor the source of a copy.
  virtual std::shared_ptr<Buffer> allocate_mailbox(std::size_t bytes) { return allocate(bytes); }
};

/// Finds and opens the devices of one backend.
class PUMICE_API BackendFactory {
 public:
  virtual ~BackendFactory() = default;
  virtual std::vector<DeviceInfo> list() const = 0;
  /// `index` is the N of "name:N", or -1 for the best device.
  virtual std::shared_ptr<Backend> open(int index, const DeviceOptions& options) const = 0;
};

/// Lets `Device::open(name)` and `Device::list()` reach a backend. Throws if the name is taken.
PUMICE_API void register_backend(const std::string& name, std::shared_ptr<const BackendFactory> factory);

}  // namespace pumice
