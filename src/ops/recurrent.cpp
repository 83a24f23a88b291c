// The inputs' share of the gates is one product for all steps. The composites hold only the part that recurs.

#include <pumice/signal_ops.h>

#include "ops/rules.h"

namespace pumice::ops {
namespace {

struct LstmCell {
  static constexpr const char* name = "lstm";
  static constexpr std::int64_t gates = 4, states = 2;

  static Values step(const Value& from_input, const Value& from_hidden, const Values& state) {
    const Values gate = split(from_input + from_hidden, Integers(gates, state[0].dim(1)), 1);
    const Value cell = sigmoid(gate[1]) * state[1] + sigmoid(gate[0]) * tanh(gate[2]);
    return {sigmoid(gate[3]) * tanh(cell), cell};
  }
};

struct GruCell {
  static constexpr const char* name = "gru";
  static constexpr std::int64_t gates = 3, states = 1;

  static Values step(const Value& from_input, const Value& from_hidden, const Values& state) {
    const Integers sizes(gates, state[0].dim(1));
    const Values x = split(from_input, sizes, 1), h = split(from_hidden, sizes, 1);
    const Value candidate = tanh(x[2] + sigmoid(x[0] + h[0]) * h[2]);
    return {candidate + sigmoid(x[1] + h[1]) * (state[0] - candidate)};
  }
};

/// (gates [T, B, G], weight [G, H], bias [G], state [B, S], [lengths]) gives the state after each step, [T, B, S].
template <class Cell>
TensorType recurrence_type(const Values& inputs, const Attributes& attributes) {
  check_operand_count(Cell::name, inputs, 4, 5);
  check_rank(Cell::name, "gates", inputs[0], 3, "[T, B, G]");
  attributes.integer("reverse");
  const std::int64_t steps = inputs[0].dim(0), batch = inputs[0].dim(1), width = inputs[0].dim(2) / Cell::gates;
  check_type(Cell::name, "gates", inputs[0], {DType::f32, {steps, batch, Cell::gates * width}});
  check_type(Cell::name, "weight_hh", inputs[1], {DType::f32, {Cell::gates * width, width}});
  check_type(Cell::name, "bias_hh", inputs[2], {DType::f32, {Cell::gates * width}});
  check_type(Cell::name, "the state", inputs[3], {DType::f32, {batch, Cell::states * width}});
  if (inputs.size() == 5) check_type(Cell::name, "lengths", inputs[4], {DType::i32, {batch}});
  return {DType::f32, {steps, batch, Cell::states * width}};
}

template <class Cell>
Values unroll_recurrence(const Values& inputs, const Attributes& attributes, const Types& /*results*/) {
  const ir::KeepF32 keep(inputs[0].graph());
  const std::int64_t steps = inputs[0].dim(0);
  const Value lengths = optional_operand(inputs, 4);
  Values state = split(inputs[3], Integers(Cell::states, inputs[1].dim(1)), 1);
  std::vector<Values> histories(Cell::states, Values(steps));
  for (std::int64_t done = 0; done < steps; ++done) {
    const std::int64_t t = attributes.integer("reverse") != 0 ? steps - 1 - done : done;
    const Values next = Cell::step(squeeze(crop(inputs[0], 0, t, 1), 0), linear(state[0], inputs[1], inputs[2]), state);
    for (std::int64_t i = 0; i < Cell::states; ++i) {
      state[i] = lengths ? select(unsqueeze(less(t, lengths), 1), next[i], state[i]) : next[i];
      histories[i][t] = unsqueeze(state[i], 0);
    }
  }
  for (std::int64_t i = 0; i < Cell::states; ++i) state[i] = concat(histories[i], 0);
  return {concat(state, 2)};
}

template <class Cell>
constexpr ir::OpDef recurrence_op{ir::Op::other, Cell::name, check_by<recurrence_type<Cell>>, unroll_recurrence<Cell>};

template <class Cell>
RecurrentResult recurrent_layer(const Value& x, const RecurrentWeights& weights, const RecurrentOptions& options) {
  const char* op = Cell::name;
  check_float(op, "x", x);
  check_rank(op, "x", x, 3, "[T, B, I]");
  check_rank(op, "weight_hh", weights.weight_hh, 2, "[G, H]");
  const std::int64_t steps = x.dim(0), batch = x.dim(1), width = weights.weight_hh.dim(1), gates = Cell::gates * width;
  check_option(op, "the number of steps", steps, 1);
  check_option(op, "the hidden size", width, 1);
  check_type(op, "weight_hh", weights.weight_hh, {x.dtype(), {gates, width}});
  check_type(op, "weight_ih", weights.weight_ih, {x.dtype(), {gates, x.dim(2)}});
  if (weights.bias_ih) check_type(op, "bias_ih", weights.bias_ih, {x.dtype(), {gates}});
  PUMICE_CHECK(Cell::states == 2 || !options.cell, "{}: it has no cell state", op);
  const auto or_zeros = [&](const char* name, const Value& given, const Shape& shape) {
    if (given) check_type(op, name, given, {x.dtype(), shape});
    return given ? as_f32(given) : full(x.graph(), DType::f32, shape, 0);
  };
  Values start{or_zeros("hidden", options.hidden, {batch, width})};
  if (Cell::states == 2) start.push_back(or_zeros("cell", options.cell, {batch, width}));

  const Values inputs{as_f32(linear(x, weights.weight_ih, weights.bias_ih)), as_f32(weights.weight_hh),
                      or_zeros("bias_hh", weights.bias_hh, {gates}), concat(start, 1)};
  const Value states = emit(recurrence_op<Cell>, with_optional(inputs, options.lengths),
                            Attributes().set_integer("reverse", options.reverse ? 1 : 0), recurrence_type<Cell>);
  const Values parts = split(cast(states, x.dtype()), Integers(Cell::states, width), 2);
  const auto last = [&](const Value& part) { return squeeze(crop(part, 0, options.reverse ? 0 : steps - 1, 1), 0); };
  RecurrentResult result{parts[0], last(parts[0]), Cell::states == 2 ? last(parts[1]) : Value()};
  if (options.lengths) {
    const Value is_live = less(along_axis(iota(x.graph(), DType::i32, steps), 0, 3), along_axis(options.lengths, 1, 3));
    result.output = select(is_live, result.output, 0);
  }
  return result;
}

}  // namespace
}  // namespace pumice::ops

namespace pumice {

RecurrentResult lstm(const Value& x, const RecurrentWeights& weights, const RecurrentOptions& options) {
  return ops::recurrent_layer<ops::LstmCell>(x, weights, options);
}

RecurrentResult gru(const Value& x, const RecurrentWeights& weights, const RecurrentOptions& options) {
  return ops::recurrent_layer<ops::GruCell>(x, weights, options);
}

}  // namespace pumice
