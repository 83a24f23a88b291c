#include <optional>
#include <unordered_map>

#include "core/check.h"
#include "core/text.h"
#include "passes/graph/overflow.h"
#include "runtime/data.h"

namespace pumice {
namespace runtime {

struct SessionData {
  enum class Role { input, state, output };
  struct Slot {
    std::string name;
    Role role;
    TensorType type;
    std::optional<DeviceTensor> tensor;
  };

  explicit SessionData(const Executable& source) : executable(source) {
    check_process(executable.device());
    const Graph& graph = Access::data(executable).compiled_graph;
    add_slots(graph.inputs(), Role::input);
    add_slots(graph.states(), Role::state);
    add_slots(graph.outputs(), Role::output);
    runner = left_to_parent<Runner>(Access::data(executable).program->make_runner());
  }

  void add_slots(const std::vector<NamedValue>& values, Role role) {
    for (const NamedValue& entry : values) {
      positions.emplace(entry.name, slots.size());
      slots.push_back({entry.name, role, entry.value.type(), {}});
    }
  }

  Slot& slot(const std::string& name) {
    const auto found = positions.find(name);
    PUMICE_CHECK(found != positions.end(), "graph '{}' has no input, state or output named '{}'; it has: {}",
                 executable.graph().name(), name, join(slots, [](const Slot& other) { return other.name; }));
    return slots[found->second];
  }

  const DeviceTensor& tensor(Slot& slot) {
    if (!slot.tensor) slot.tensor.emplace(executable.device(), slot.type);
    return *slot.tensor;
  }

  void bind_runner() {
    std::vector<std::shared_ptr<Buffer>> buffers;
    std::unordered_map<const Buffer*, const Slot*> first_users;
    for (Slot& slot : slots) {
      PUMICE_CHECK(slot.tensor || slot.role != Role::input, "input '{}' ({}) of graph '{}' was never given", slot.name,
                   to_string(slot.type), executable.graph().name());
      const std::shared_ptr<Buffer>& buffer = tensor(slot).buffer();
      // Inputs come first, so a slot that is written meets every other one here.
      const auto [twin, is_first] = first_users.emplace(buffer.get(), &slot);
      PUMICE_CHECK(slot.role == Role::input || is_first, "'{}' and '{}' are bound to the same memory",
                   twin->second->name, slot.name);
      buffers.push_back(buffer);
    }
    runner->bind(buffers);
    bound = true;
  }

  /// For a graph that holds its own checks.
  void check_overflow() {
    const std::vector<std::string>& sites = Access::data(executable).overflow_sites;
    if (sites.empty()) return;
    const DeviceTensor& state = tensor(slot(passes::overflow_state));
    std::int32_t site = 0;
    state.read_bytes(0, &site, sizeof site);
    if (site == 0) return;
    constexpr std::int32_t none = 0;
    state.write_bytes(0, &none, sizeof none);
    passes::throw_overflow(sites.at(site - 1));
  }

  Executable executable;
  std::vector<Slot> slots;
  std::unordered_map<std::string, std::size_t> positions;  ///< In `slots`.
  std::shared_ptr<Runner> runner;
  bool bound = false;
};

}  // namespace runtime

using runtime::SessionData;

Session::Session(const Executable& executable) : data_(std::make_unique<SessionData>(executable)) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

NamedTensors Session::run(const NamedTensors& inputs) {
  for (const auto& [name, tensor] : inputs) {
    const SessionData::Slot& slot = data_->slot(name);
    PUMICE_CHECK(slot.role != SessionData::Role::output, "'{}' is an output, not an input", name);
    const bool convertible =
        tensor.dtype() == slot.type.dtype || (is_float(tensor.dtype()) && is_float(slot.type.dtype));
    PUMICE_CHECK(tensor.shape() == slot.type.shape && convertible, "input '{}' must be {}, but is {}", name,
                 to_string(slot.type), to_string(tensor.type()));
  }
  for (const auto& [name, value] : inputs) tensor(name).write(value);
  submit();
  NamedTensors outputs;
  for (SessionData::Slot& slot : data_->slots) {
    if (slot.role == SessionData::Role::output) outputs.set(slot.name, data_->tensor(slot).read());
  }
  wait();
  return outputs;
}

const DeviceTensor& Session::tensor(const std::string& name) { return data_->tensor(data_->slot(name)); }

void Session::bind(const std::string& name, const DeviceTensor& tensor) {
  SessionData::Slot& slot = data_->slot(name);
  PUMICE_CHECK(&tensor.device().backend() == &data_->executable.device().backend(),
               "bind: the tensor for '{}' is on another device", name);
  PUMICE_CHECK(tensor.type() == slot.type, "bind: '{}' must be {}, but is {}", name, to_string(slot.type),
               to_string(tensor.type()));
  if (slot.tensor && slot.tensor->buffer() == tensor.buffer()) return;
  slot.tensor = tensor;
  data_->bound = false;
}

void Session::submit(int times) {
  PUMICE_CHECK(times >= 0, "submit: cannot run {} times", times);
  runtime::check_process(data_->executable.device());
  if (!data_->bound) data_->bind_runner();
  runtime::DeviceData& device = runtime::Access::data(data_->executable.device());
  if (device.profiling) {
    for (int i = 0; i < times; ++i) device.record(data_->executable.graph().name(), data_->runner->profile());
  } else if (times > 0) {
    data_->runner->submit(times);
  }
  data_->check_overflow();
}

void Session::wait() {
  runtime::check_process(data_->executable.device());
  data_->runner->wait();
}

}  // namespace pumice
