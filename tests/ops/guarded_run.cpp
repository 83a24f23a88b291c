#include "ops/guarded_run.h"

#include <gtest/gtest.h>

#include <cstring>

namespace pumice::test {
namespace {

constexpr std::size_t guard_bytes = 256;
/// NaN in every float dtype, so that reading past an input shows even when it is multiplied by zero.
constexpr int input_guard = 0xFF;
/// Huge in every dtype, and no NaN, which some cases expect.
constexpr int output_poison = 0x7B;

class GuardedTensor {
 public:
  /// `contents` is null for an output.
  GuardedTensor(Session& session, const Device& device, const NamedValue& port, const Tensor* contents)
      : name_(port.name),
        type_(port.value.type()),
        before_(filled(type_.bytes() + guard_bytes, contents)),
        memory_(device, before_) {
    session.bind(name_, memory_.as(type_));
  }

  void expect_unchanged() const { read_checking_from(0); }

  void store_in(NamedTensors& results) const {
    const auto after = std::make_shared<Tensor>(read_checking_from(type_.bytes()));
    results.set(name_, Tensor::wrap(type_, after->data(), after));
  }

 private:
  static Tensor filled(std::size_t bytes, const Tensor* contents) {
    Tensor block(DType::u8, {static_cast<std::int64_t>(bytes)});
    std::memset(block.mutable_data(), contents != nullptr ? input_guard : output_poison, bytes);
    if (contents != nullptr && contents->bytes() > 0)
      std::memcpy(block.mutable_data(), contents->data(), contents->bytes());
    return block;
  }

  Tensor read_checking_from(std::size_t first) const {
    Tensor after = memory_.read();
    const auto tail = [&](const Tensor& block) { return block.values<std::uint8_t>().data() + first; };
    EXPECT_EQ(std::memcmp(tail(after), tail(before_), after.bytes() - first), 0)
        << "a kernel wrote " << (first == 0 ? "to or past " : "past ") << name_ << ", " << to_string(type_);
    return after;
  }

  std::string name_;
  TensorType type_;
  Tensor before_;
  DeviceTensor memory_;
};

}  // namespace

NamedTensors run_guarded(const Executable& program, const NamedTensors& feeds, int times) {
  Session session(program);
  const Graph& graph = program.graph();
  const Device& device = program.device();
  std::vector<GuardedTensor> inputs, results;
  for (const NamedValue& port : graph.inputs()) inputs.emplace_back(session, device, port, &feeds.at(port.name));
  for (const NamedValue& port : graph.states()) results.emplace_back(session, device, port, &feeds.at(port.name));
  for (const NamedValue& port : graph.outputs()) results.emplace_back(session, device, port, nullptr);
  session.submit(times);
  session.wait();

  for (const GuardedTensor& input : inputs) input.expect_unchanged();
  NamedTensors tensors;
  for (const GuardedTensor& result : results) result.store_in(tensors);
  return tensors;
}

}  // namespace pumice::test
