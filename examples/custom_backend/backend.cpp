// The five classes of <pumice/backend.h>, around an interpreter that runs one node at a time.

#include <algorithm>

#include <pumice/backend.h>
#include <pumice/error.h>

#include "loops_backend.h"
#include "primitives.h"

namespace loops {
namespace {

class HostBuffer : public pm::Buffer {
 public:
  explicit HostBuffer(std::size_t bytes) : bytes_(pm::DType::u8, {static_cast<std::int64_t>(bytes)}) {}

  std::size_t size() const override { return bytes_.bytes(); }
  void write(std::size_t offset, const void* source, std::size_t bytes) override {
    std::copy_n(static_cast<const char*>(source), bytes, static_cast<char*>(bytes_.mutable_data()) + offset);
  }
  void read(std::size_t offset, void* destination, std::size_t bytes) const override {
    std::copy_n(static_cast<const char*>(data()) + offset, bytes, static_cast<char*>(destination));
  }
  const void* data() const { return bytes_.data(); }

 private:
  pm::Tensor bytes_;
};

/// The cache gives each weight one buffer, however many programs read it.
pm::Tensor upload_constant(const pm::Node& node, pm::WeightCache& weights) {
  std::shared_ptr<pm::Buffer> buffer = weights.find(node.name());
  if (!buffer) {
    const pm::Tensor contents = node.constant();
    buffer = std::make_shared<HostBuffer>(contents.bytes());
    buffer->write(0, contents.data(), contents.bytes());
    weights.store(node.name(), buffer);
  }
  return pm::Tensor::wrap(node.output().type(), static_cast<const HostBuffer&>(*buffer).data(), buffer);
}

class Interpreter : public pm::Program {
 public:
  Interpreter(const pm::Graph& graph, pm::WeightCache& weights) : graph_(graph), constants_(graph.value_count()) {
    Kernels kernels = movement_kernels();
    kernels.merge(arithmetic_kernels());
    kernels.merge(product_kernels());
    for (const pm::Node& node : graph.nodes()) {
      const std::string op = node.op();
      if (op == "constant") {
        constants_[node.output().id()] = upload_constant(node, weights);
      } else if (op != "input" && op != "state") {
        steps_.push_back({node, kernels.at(op)});
      }
    }
  }

  std::unique_ptr<pm::Runner> make_runner() const override;

  /// `buffers` are the graph's inputs, then its states, then its outputs.
  void run(const std::vector<std::shared_ptr<pm::Buffer>>& buffers) const {
    std::vector<pm::Tensor> values = constants_;
    auto buffer = buffers.begin();
    std::map<std::string, pm::Buffer*> states;
    for (const auto& [name, value] : graph_.inputs()) values[value.id()] = load(**buffer++, value.type());
    for (const auto& [name, value] : graph_.states()) {
      states[name] = buffer->get();
      values[value.id()] = load(**buffer++, value.type());
    }
    for (const Step& step : steps_) {
      const pm::Value result = step.node.output();
      std::vector<pm::Tensor> inputs;
      for (const pm::Value& input : step.node.inputs()) inputs.push_back(values[input.id()]);
      values[result.id()] = step.kernel({inputs, step.node.attributes(), result.type()});
    }
    for (const auto& [name, value] : graph_.outputs()) store(**buffer++, values[value.id()]);
    for (const auto& [name, value] : graph_.updates()) store(*states.at(name), values[value.id()]);
  }

 private:
  struct Step {
    pm::Node node;
    Kernel kernel;
  };

  static pm::Tensor load(const pm::Buffer& buffer, const pm::TensorType& type) {
    pm::Tensor tensor(type.dtype, type.shape);
    buffer.read(0, tensor.mutable_data(), tensor.bytes());
    return tensor;
  }
  static void store(pm::Buffer& buffer, const pm::Tensor& tensor) { buffer.write(0, tensor.data(), tensor.bytes()); }

  pm::Graph graph_;
  std::vector<pm::Tensor> constants_;  // By `Value::id()`.
  std::vector<Step> steps_;
};

class InterpreterRunner : public pm::Runner {
 public:
  explicit InterpreterRunner(const Interpreter& program) : program_(program) {}

  void bind(const std::vector<std::shared_ptr<pm::Buffer>>& buffers) override { buffers_ = buffers; }
  void submit(int times) override {
    for (int i = 0; i < times; ++i) program_.run(buffers_);
  }

 private:
  const Interpreter& program_;
  std::vector<std::shared_ptr<pm::Buffer>> buffers_;
};

std::unique_ptr<pm::Runner> Interpreter::make_runner() const { return std::make_unique<InterpreterRunner>(*this); }

// It does not override `supports`, so every composite op arrives as primitives.
class LoopsBackend : public pm::Backend {
 public:
  pm::DeviceInfo info() const override { return {.id = "loops", .description = "plain loops on the host"}; }
  std::shared_ptr<pm::Buffer> allocate(std::size_t bytes) override { return std::make_shared<HostBuffer>(bytes); }
  std::unique_ptr<pm::Program> compile(const pm::Graph& graph, const pm::CompileOptions& /*options*/,
                                       pm::WeightCache& weights) override {
    return std::make_unique<Interpreter>(graph, weights);
  }
};

class LoopsFactory : public pm::BackendFactory {
 public:
  std::vector<pm::DeviceInfo> list() const override { return {LoopsBackend().info()}; }
  std::shared_ptr<pm::Backend> open(int index, const pm::DeviceOptions& /*options*/) const override {
    if (index > 0) throw pm::Error(pm::ErrorKind::invalid_argument, "there is only one loops device");
    return std::make_shared<LoopsBackend>();
  }
};

}  // namespace

void register_backend() { pm::register_backend("loops", std::make_shared<LoopsFactory>()); }

}  // namespace loops
