// LSTM, GRU and RNN. PyTorch's kinds of the first two are public ops; ONNX's other variants are unrolled here.

#include <pumice/signal_ops.h>

#include "onnx/ops/common.h"

namespace pumice::onnx {
namespace {

using Words = std::vector<std::string>;

constexpr std::int64_t most_unrolled_steps = 1 << 14;

/// One direction of a layer, with the gates in ONNX's order.
struct RecurrentPass {
  Value x;  ///< [T, B, I]
  RecurrentWeights weights;
  RecurrentOptions options;
  Value peepholes = {};
  Words activations = {};
  std::optional<float> clip = {};
  bool has_plain_gates = true;  ///< The default activations, and no clip.

  std::int64_t width() const { return weights.weight_hh.dim(1); }
  Values gates(const Value& all, int axis) const {
    return split(all, Integers(all.dim(axis) / width(), width()), axis);
  }
  Value activate(int index, const Value& input) const {
    const std::string& name = activations[index];
    if (name == "Sigmoid") return sigmoid(input);
    if (name == "Tanh") return tanh(input);
    if (name != "Relu") fail(ErrorKind::unsupported, "activation '{}' is not supported", name);
    return relu(input);
  }
  Value gate(int index, const Value& input) const {
    return activate(index, clip ? clamp(input, -*clip, *clip) : input);
  }
};

RecurrentWeights with_gates_in_order(const RecurrentPass& pass, const std::vector<int>& order) {
  RecurrentWeights weights = pass.weights;
  for (Value* tensor : {&weights.weight_ih, &weights.weight_hh, &weights.bias_ih, &weights.bias_hh}) {
    const Values gates = pass.gates(*tensor, 0);
    Values ordered;
    for (const int gate : order) ordered.push_back(gates[gate]);
    *tensor = concat(ordered, 0);
  }
  return weights;
}

/// `step` takes the input's share of the gates, and the states, and gives the next states.
RecurrentResult unrolled_pass(const RecurrentPass& pass,
                              const std::function<Values(const Value&, const Values&)>& step) {
  const std::int64_t steps = pass.x.dim(0);
  if (steps > most_unrolled_steps) {
    fail(ErrorKind::unsupported, "this variant is unrolled, and takes at most {} steps", most_unrolled_steps);
  }
  const Value from_inputs = linear(pass.x, pass.weights.weight_ih, pass.weights.bias_ih);
  Values state{pass.options.hidden, pass.options.cell}, outputs(steps);
  for (std::int64_t done = 0; done < steps; ++done) {
    const std::int64_t t = pass.options.reverse ? steps - 1 - done : done;
    const Values next = step(squeeze(crop(from_inputs, 0, t, 1), 0), state);
    const Value is_live = pass.options.lengths ? unsqueeze(less(t, pass.options.lengths), 1) : Value();
    for (std::size_t i = 0; i < next.size(); ++i) state[i] = is_live ? select(is_live, next[i], state[i]) : next[i];
    outputs[t] = unsqueeze(is_live ? select(is_live, next[0], 0) : next[0], 0);
  }
  return {concat(outputs, 0), state[0], state[1]};
}

Value from_hidden(const RecurrentPass& pass, const Value& hidden) {
  return linear(hidden, pass.weights.weight_hh, pass.weights.bias_hh);
}

/// ONNX's gates are input, output, forget and cell.
RecurrentResult lstm_pass(Call& call, const RecurrentPass& pass) {
  if (call.flag("input_forget")) fail(ErrorKind::unsupported, "input_forget is not supported");
  if (pass.has_plain_gates && !pass.peepholes)
    return lstm(pass.x, with_gates_in_order(pass, {0, 2, 3, 1}), pass.options);
  return unrolled_pass(pass, [&](const Value& from_input, const Values& state) {
    const Values sums = pass.gates(from_input + from_hidden(pass, state[0]), 1);
    const auto gate = [&](int index, const Value& cell) {
      return pass.gate(0, pass.peepholes ? sums[index] + pass.gates(pass.peepholes, 0)[index] * cell : sums[index]);
    };
    const Value cell = gate(2, state[1]) * state[1] + gate(0, state[1]) * pass.gate(1, sums[3]);
    return Values{gate(1, cell) * pass.activate(2, cell), cell};
  });
}

/// ONNX's gates are update, reset and hidden.
RecurrentResult gru_pass(Call& call, const RecurrentPass& pass) {
  const bool resets_product = call.flag("linear_before_reset");
  if (pass.has_plain_gates && resets_product) return gru(pass.x, with_gates_in_order(pass, {1, 0, 2}), pass.options);
  const Values weights = pass.gates(pass.weights.weight_hh, 0), biases = pass.gates(pass.weights.bias_hh, 0);
  return unrolled_pass(pass, [&](const Value& from_input, const Values& state) {
    const Values x = pass.gates(from_input, 1);
    const auto product = [&](int index, const Value& hidden) { return linear(hidden, weights[index], biases[index]); };
    const Value update = pass.gate(0, x[0] + product(0, state[0])), reset = pass.gate(0, x[1] + product(1, state[0]));
    const Value candidate =
        pass.gate(1, x[2] + (resets_product ? reset * product(2, state[0]) : product(2, reset * state[0])));
    return Values{(1 - update) * candidate + update * state[0]};
  });
}

RecurrentResult rnn_pass(Call& /*call*/, const RecurrentPass& pass) {
  return unrolled_pass(pass, [&](const Value& from_input, const Values& state) {
    return Values{pass.gate(0, from_input + from_hidden(pass, state[0]))};
  });
}

struct RecurrentKind {
  std::int64_t gates;
  Words activations;
  RecurrentResult (*run)(Call&, const RecurrentPass&);
};

RecurrentPass read_recurrent_pass(Call& call, const RecurrentKind& kind, const Value& x, std::int64_t side,
                                  std::int64_t sides) {
  require_rank(call.input(2), 3, "R");
  const std::int64_t width = checked_count(call.integer("hidden_size", call.input(2).dim(2)), 1, "hidden_size");
  const std::int64_t rows = kind.gates * width;
  const auto part = [&](int index, const Shape& shape, int axis = 0) {
    if (index > 2 && !call.has_input(index)) return full(call.graph(), x.dtype(), shape, 0);
    const Value both = call.input(index);
    Shape expected = shape;
    expected.insert(expected.begin() + axis, sides);
    PUMICE_CHECK(both.shape() == expected, "operand {} must be {}, but it is {}", index, to_string(expected),
                 to_string(both.shape()));
    return squeeze(crop(both, axis, side, 1), axis);
  };
  const int side_axis = call.flag("layout") ? 1 : 0;
  const Values biases = split(part(3, {2 * rows}), {rows, rows}, 0);
  RecurrentPass pass{x,
                     {part(1, {rows, x.dim(2)}), part(2, {rows, width}), biases[0], biases[1]},
                     {.hidden = part(5, {x.dim(1), width}, side_axis)}};
  if (call.has_input(4)) pass.options.lengths = broadcast_to(cast(call.input(4), DType::i32), {x.dim(1)});
  if (call.op() == "LSTM") {
    pass.options.cell = part(6, {x.dim(1), width}, side_axis);
    if (call.has_input(7)) pass.peepholes = part(7, {3 * width});
  }
  pass.activations = kind.activations;
  if (const std::optional<Words> names = call.find<Words>("activations")) {
    const std::int64_t each = std::ssize(kind.activations);
    PUMICE_CHECK(std::ssize(*names) >= sides * each, "it needs {} activations", sides * each);
    pass.activations.assign(names->begin() + side * each, names->begin() + (side + 1) * each);
  }
  pass.clip = call.find<float>("clip");
  pass.has_plain_gates = pass.activations == kind.activations && !pass.clip;
  return pass;
}

Values convert_recurrent(Call& call, const RecurrentKind& kind) {
  const bool batch_first = call.flag("layout");
  const Value given = float_input(call, 0);
  PUMICE_CHECK(given.rank() == 3, "the input must have 3 axes, but it is {}", to_string(given.shape()));
  const Value x = batch_first ? transpose(given, 0, 1) : given;
  checked_count(x.dim(0), 1, "the number of steps");
  const std::string_view direction = call.choice("direction", {"forward", "reverse", "bidirectional"});
  const std::int64_t sides = direction == "bidirectional" ? 2 : 1;
  Values outputs, hiddens, cells;
  for (std::int64_t side = 0; side < sides; ++side) {
    RecurrentPass pass = read_recurrent_pass(call, kind, x, side, sides);
    pass.options.reverse = direction == "reverse" || side == 1;
    const RecurrentResult result = kind.run(call, pass);
    outputs.push_back(unsqueeze(result.output, 1));
    hiddens.push_back(unsqueeze(result.hidden, 0));
    if (result.cell) cells.push_back(unsqueeze(result.cell, 0));
  }
  Values results{concat(outputs, 1), concat(hiddens, 0)};
  if (!cells.empty()) results.push_back(concat(cells, 0));
  if (batch_first) {
    for (Value& result : results) result = move_axis(result, result.rank() - 2, 0);
  }
  return results;
}

Values convert_lstm(Call& call) { return convert_recurrent(call, {4, {"Sigmoid", "Tanh", "Tanh"}, lstm_pass}); }
Values convert_gru(Call& call) { return convert_recurrent(call, {3, {"Sigmoid", "Tanh"}, gru_pass}); }
Values convert_rnn(Call& call) { return convert_recurrent(call, {1, {"Tanh"}, rnn_pass}); }

}  // namespace

Converters recurrent_converters() { return {{"GRU", convert_gru}, {"LSTM", convert_lstm}, {"RNN", convert_rnn}}; }

}  // namespace pumice::onnx
