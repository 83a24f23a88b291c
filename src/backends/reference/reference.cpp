// The oracle for the other backends: it evaluates a graph node by node, and fuses nothing.

#include <algorithm>
#include <cstring>

#include "backends/builtin.h"
#include "core/check.h"
#include "evaluate/evaluate.h"
#include "ir/ir.h"

namespace pumice::reference {
namespace {

class TensorBuffer final : public Buffer {
 public:
  /// Shares the tensor's memory, which may be read-only if nothing writes to the buffer.
  explicit TensorBuffer(Tensor tensor) : tensor_(std::move(tensor)) {}

  std::size_t size() const override { return tensor_.bytes(); }
  void write(std::size_t offset, const void* source, std::size_t bytes) override {
    if (bytes > 0) std::memcpy(static_cast<std::byte*>(tensor_.mutable_data()) + offset, source, bytes);
  }
  void read(std::size_t offset, void* destination, std::size_t bytes) const override {
    if (bytes > 0) std::memcpy(destination, static_cast<const std::byte*>(tensor_.data()) + offset, bytes);
  }
  const Tensor& tensor() const { return tensor_; }

 private:
  Tensor tensor_;
};

struct Step {
  Node node;
  std::vector<int> last_uses = {};  ///< The values that no later step reads.
};

/// A value that is loaded from, or stored to, one of a runner's buffers.
struct Port {
  Value value;
  std::size_t buffer;
};

class Interpreter final : public Program {
 public:
  Interpreter(const Graph& graph, WeightCache& weights) : constants_(graph.value_count()) {
    for (const Node& node : graph.nodes()) {
      if (ir::op_of(node) == ir::Op::constant) constants_[node.output().id()] = cached_constant(node, weights);
      if (!ir::is_leaf(ir::op_of(node))) steps_.push_back({node});
    }
    find_ports(graph);
    find_last_uses();
  }

  std::unique_ptr<Runner> make_runner() const override;
  PlanCounts counts() const override { return {.dispatches = static_cast<int>(steps_.size())}; }

  std::string describe() const override {
    std::string text;
    for (const Step& step : steps_) text += step.node.op() + " " + to_string(step.node.output().type()) + "\n";
    return text;
  }

  void run(const std::vector<std::shared_ptr<Buffer>>& buffers) const {
    std::vector<Tensor> values = constants_;
    for (const auto& [value, buffer] : loads_) {
      // A copy, so that storing one state cannot change the value that another takes.
      Tensor& tensor = values[value.id()] = Tensor(value.dtype(), value.shape());
      buffers[buffer]->read(0, tensor.mutable_data(), tensor.bytes());
    }
    for (const auto& [node, last_uses] : steps_) {
      std::vector<Tensor> inputs;
      for (const Value& input : node.inputs()) inputs.push_back(values[input.id()]);
      values[node.output().id()] = evaluate(ir::op_of(node), node.attributes(), inputs, ir::result_types(node))[0];
      for (const int id : last_uses) values[id] = Tensor();
    }
    for (const auto& [value, buffer] : stores_)
      buffers[buffer]->write(0, values[value.id()].data(), value.type().bytes());
  }

 private:
  static Tensor cached_constant(const Node& node, WeightCache& weights) {
    std::shared_ptr<Buffer> buffer = weights.find(node.name());
    if (buffer == nullptr) {
      buffer = std::make_shared<TensorBuffer>(node.constant());
      weights.store(node.name(), buffer);
    }
    return static_cast<const TensorBuffer&>(*buffer).tensor().reshaped(node.output().shape());
  }

  void find_ports(const Graph& graph) {
    std::size_t buffer = 0;
    for (const NamedValue& input : graph.inputs()) loads_.push_back({input.value, buffer++});
    std::vector<std::size_t> buffer_of(graph.value_count());
    for (const NamedValue& state : graph.states()) {
      buffer_of[state.value.id()] = buffer;
      loads_.push_back({state.value, buffer++});
    }
    for (const NamedValue& next : graph.updates()) {
      stores_.push_back({next.value, buffer_of[ir::state_named(graph, next.name).id()]});
    }
    for (const NamedValue& output : graph.outputs()) stores_.push_back({output.value, buffer++});
  }

  void find_last_uses() {
    std::vector<bool> needed_later(constants_.size(), false);
    for (const Port& store : stores_) needed_later[store.value.id()] = true;
    for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
      for (const Value& input : step->node.inputs()) {
        if (!needed_later[input.id()]) step->last_uses.push_back(input.id());
        needed_later[input.id()] = true;
      }
    }
  }

  std::vector<Tensor> constants_;  ///< By value id.
  std::vector<Step> steps_;
  std::vector<Port> loads_, stores_;
};

class InterpreterRunner final : public Runner {
 public:
  explicit InterpreterRunner(const Interpreter& program) : program_(program) {}

  void bind(const std::vector<std::shared_ptr<Buffer>>& buffers) override { buffers_ = buffers; }
  void submit(int times) override {
    for (int i = 0; i < times; ++i) program_.run(buffers_);
  }

 private:
  const Interpreter& program_;
  std::vector<std::shared_ptr<Buffer>> buffers_;
};

std::unique_ptr<Runner> Interpreter::make_runner() const { return std::make_unique<InterpreterRunner>(*this); }

DeviceInfo reference_info() { return {.id = "reference", .description = "plain loops that accumulate in double"}; }

class ReferenceBackend final : public Backend {
 public:
  DeviceInfo info() const override { return reference_info(); }
  std::shared_ptr<Buffer> allocate(std::size_t bytes) override {
    return std::make_shared<TensorBuffer>(Tensor(DType::u8, {static_cast<std::int64_t>(bytes)}));
  }
  bool supports(const Node& composite) const override { return can_evaluate(ir::op_of(composite)); }
  std::unique_ptr<Program> compile(const Graph& graph, const CompileOptions& /*options*/,
                                   WeightCache& weights) override {
    return std::make_unique<Interpreter>(graph, weights);
  }
};

class ReferenceFactory final : public BackendFactory {
 public:
  std::vector<DeviceInfo> list() const override { return {reference_info()}; }
  std::shared_ptr<Backend> open(int index, const DeviceOptions& /*options*/) const override {
    PUMICE_CHECK(index <= 0, "there is no device reference:{}", index);
    return std::make_shared<ReferenceBackend>();
  }
};

}  // namespace
}  // namespace pumice::reference

namespace pumice {

std::shared_ptr<const BackendFactory> reference_factory() { return std::make_shared<reference::ReferenceFactory>(); }

}  // namespace pumice
