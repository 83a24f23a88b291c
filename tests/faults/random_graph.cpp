#include "faults/random_graph.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "support/devices.h"

namespace pumice::test {
namespace {

// Each draw is a statement of its own, since compilers evaluate arguments in different orders.
class GraphGrower {
 public:
  GraphGrower(unsigned seed, bool with_f16) : random_(seed), with_f16_(with_f16) {}

  RandomGraph grow(int steps) {
    Shape shape(between(2, 4));
    for (std::int64_t& size : shape) size = any_size();
    dtype_ = any_dtype();
    values_.push_back(input(shape));
    for (int step = 0; step < steps; ++step) {
      // Mostly a chain, for the fusers; sometimes a branch, which gives a value several readers.
      const Value x = one_in(4) ? any_of(values_) : values_.back();
      if (!x.is(values_.back())) add_output(values_.back());
      dtype_ = x.dtype();
      values_.push_back(x.type().elements() > most_elements ? mean(x, longest_axis(x), true) : apply_any_op(x));
      if (one_in(10)) add_output(values_.back());
    }
    add_output(values_.back());
    for (const State& state : states_) update(state);
    return made_;
  }

 private:
  static constexpr std::int64_t most_elements = 6000;

  struct State {
    Value value;
    Value written = {};  ///< The state after a slice update, if it had one.
  };

  int between(std::int64_t low, std::int64_t high) { return static_cast<int>(low + random_() % (high - low + 1)); }
  bool one_in(int n) { return between(1, n) == 1; }
  template <class T>
  T any_of(const std::vector<T>& items) {
    return items[between(0, std::ssize(items) - 1)];
  }
  std::int64_t any_size() { return any_of<int>({1, 2, 3, 4, 5, 7, 8, 9, 16, 17}); }
  DType any_dtype() { return with_f16_ && one_in(2) ? DType::f16 : DType::f32; }
  int any_axis(const Value& x) { return between(0, x.rank() - 1); }
  static int longest_axis(const Value& x) {
    return static_cast<int>(std::max_element(x.shape().begin(), x.shape().end()) - x.shape().begin());
  }

  Tensor uniform(const Shape& shape, double bound) {
    Tensor tensor(DType::f32, shape);
    for (float& value : tensor.mutable_values<float>()) value = static_cast<float>(bound * between(-1000, 1000) / 1000);
    return tensor;
  }
  Value input(const Tensor& contents) {
    const std::string name = "input_" + std::to_string(made_.inputs.size());
    made_.inputs.set(name, contents);
    return made_.graph.input(name, contents.dtype(), contents.shape());
  }
  Value input(const Shape& shape) { return input(uniform(shape, 1).to(dtype_)); }
  Value state(const Tensor& start) {
    const std::string name = "state_" + std::to_string(made_.inputs.size());
    made_.inputs.set(name, start);
    return made_.graph.state(name, start.dtype(), start.shape());
  }
  /// It may be stored in another dtype than the graph's.
  Value weight(const Shape& shape, std::int64_t fan_in = 1) {
    const std::string name = "weight_" + std::to_string(made_.weights.size());
    const Tensor contents = uniform(shape, std::sqrt(2.0 / static_cast<double>(fan_in)));
    made_.weights.set(name, contents.to(one_in(4) ? DType::f16 : DType::f32));
    return made_.graph.param(name, dtype_, shape);
  }
  void add_output(const Value& x) { made_.graph.output("output_" + std::to_string(outputs_++), x); }

  /// Values and states of the shape of `x`.
  std::vector<Value> alike(const Value& x) const {
    std::vector<Value> found = values_;
    for (const State& state : states_) found.push_back(state.value);
    std::erase_if(found, [&](const Value& other) { return other.shape() != x.shape(); });
    return found;
  }

  /// An earlier value of the same shape, as in a residual, or a new one that broadcasts to it.
  Value partner(const Value& x) {
    if (one_in(2)) return cast(any_of(alike(x)), dtype_);
    Shape shape = x.shape();
    for (std::int64_t& size : shape) size = one_in(2) ? size : 1;
    return one_in(2) ? input(shape) : weight(shape);
  }

  static Value with_rank(Value x, int rank) {
    while (x.rank() < rank) x = unsqueeze(x, 0);
    Shape shape(x.shape().end() - rank, x.shape().end());
    shape[0] = -1;
    return reshape(x, shape);
  }

  Value apply_any_op(const Value& x) {
    using Family = Value (GraphGrower::*)(const Value&);
    const auto family =
        any_of<Family>({&GraphGrower::activate, &GraphGrower::combine, &GraphGrower::combine, &GraphGrower::view,
                        &GraphGrower::view, &GraphGrower::rearrange, &GraphGrower::reduce, &GraphGrower::project,
                        &GraphGrower::convolve, &GraphGrower::remember, &GraphGrower::overwrite});
    if (with_f16_ && one_in(6)) return cast(x, dtype_ == DType::f16 ? DType::f32 : DType::f16);
    return (this->*family)(x);
  }

  Value activate(const Value& x) {
    switch (between(0, 7)) {
      case 0: return relu(x);
      case 1: return gelu(x);
      case 2: return silu(x);
      case 3: return tanh(x);
      case 4: return elu(x);
      case 5: return sqrt(abs(x) + 1.0);
      case 6: return sigmoid(x) - 0.25 * sigmoid(x);
      default: return 0.5 - x;
    }
  }

  Value combine(const Value& x) {
    const Value y = partner(x);
    switch (between(0, 5)) {
      case 0: return x + y;
      case 1: return y - x;
      case 2: return x * tanh(y);
      case 3: return x / (y * y + 1.0);
      case 4: return maximum(x, y);
      default: return select(less(x, y), x, y);
    }
  }

  Value view(const Value& x) {
    const int axis = any_axis(x);
    const std::int64_t size = x.dim(axis);
    const int position = between(0, size - 1);
    switch (between(0, 4)) {
      case 0: return transpose(x, axis, any_axis(x));
      case 1: return slice(x, axis, position / 2, size, between(1, 2));
      case 2: return slice(x, axis, size - 1, -size - 1, -1);
      case 3: return reshape(x, {size, -1});
      default: return with_rank(unfold(x, axis, std::min(position, 2) + 1, between(1, 2)), 4);
    }
  }

  Value rearrange(const Value& x) {
    const int axis = any_axis(x);
    const int count = between(1, 3);
    switch (between(0, 3)) {
      case 0: return concat({x, broadcast_to(partner(x), x.shape())}, axis);
      case 1: return pad(x, {count}, {1}, {.mode = one_in(2) ? PadMode::constant : PadMode::edge});
      case 2: return interpolate1d(x, any_size());
      default:
        std::vector<std::int32_t> indices(count + 1);
        for (std::int32_t& index : indices) index = between(0, x.dim(axis) - 1);
        return gather(x, made_.graph.constant(Tensor({count + 1}, indices)), axis);
    }
  }

  /// An i32 that is given, constant, or counts the runs. It may lie outside an axis of `size`.
  Value any_start(std::int64_t size) {
    const Tensor start({}, std::vector<std::int32_t>{between(-1, size)});
    if (one_in(3)) return input(start);
    if (one_in(2)) return made_.graph.constant(start);
    Value counter = state(start);
    made_.graph.update(counter, counter + 1);
    return counter;
  }

  /// `target`, with part of `source` written somewhere in it.
  Value with_part(const Value& target, const Value& source) {
    const int axis = any_axis(target);
    const int length = between(1, target.dim(axis));
    const Value part = crop(source, axis, between(0, target.dim(axis) - length), length);
    return slice_update(target, part, any_start(target.dim(axis)), axis);
  }

  Value overwrite(const Value& x) {
    const Value other = broadcast_to(partner(x), x.shape());
    return one_in(3) ? with_part(other, x) : with_part(x, other);
  }

  /// A new state, as a running sum or a cache would use it.
  Value remember(const Value& x) {
    State& made = states_.emplace_back(State{state(uniform(x.shape(), 1).to(dtype_))});
    if (one_in(2)) return x + made.value;
    return made.written = with_part(made.value, x);
  }

  /// Its next value may be any other, a state or a view included, or none.
  void update(const State& state) {
    if (one_in(8)) return;
    Value next = state.written && !one_in(4) ? state.written : cast(any_of(alike(state.value)), state.value.dtype());
    if (one_in(6)) next = slice(next, -1, -1, -next.dim(-1) - 1, -1);
    made_.graph.update(state.value, next);
  }

  Value reduce(const Value& x) {
    const int axis = any_axis(x);
    switch (between(0, 3)) {
      case 0: return x - mean(x, axis, true);
      case 1: return max(x, axis, x.rank() <= 2 || one_in(2));
      case 2: return softmax(x, axis);
      default:
        const Value gain = weight({x.dim(-1)});
        // With the usual epsilon, a nearly constant row would magnify rounding 300 times.
        return layer_norm(x, gain, weight({x.dim(-1)}), {.epsilon = 0.1});
    }
  }

  Value dense(const Value& x, std::int64_t width) {
    const Value bias = one_in(2) ? weight({width}) : Value();
    return linear(x, weight({width, x.dim(-1)}, x.dim(-1)), bias);
  }

  Value project(const Value& x) {
    const std::int64_t width = one_in(2) && x.dim(-1) <= 32 ? x.dim(-1) : any_size();
    if (x.dim(-2) > 64 || one_in(2)) return dense(x, width);
    const Value heads = with_rank(tanh(x), 4);
    const Value q = dense(heads, width);
    const Value k = dense(heads, width);
    if (one_in(3)) return matmul(q, transpose(k, -1, -2)) / static_cast<double>(width);
    const Value v = dense(heads, width);
    return attention(q, k, v, {.causal = one_in(2)});
  }

  Value convolve(const Value& x) {
    const int kernel = between(1, 3);
    const int stride = between(1, 2);
    const std::int64_t filters = any_size();
    const Value image = with_rank(x, 4);
    const std::int64_t channels = image.dim(1);
    const Value signal = with_rank(x, 3);
    switch (between(0, 3)) {
      case 0:
        return conv2d(image, weight({filters, channels, kernel, kernel}, channels * kernel * kernel),
                      {.stride = stride, .padding = kernel / 2});
      case 1: return conv2d(image, weight({channels, 1, 3, 3}, 9), {.padding = 1, .groups = channels});
      case 2:
        return conv_transpose1d(signal, weight({signal.dim(1), filters, kernel}, signal.dim(1)), {.stride = stride});
      default: return max_pool2d(image, 3, {.stride = stride, .padding = 1});
    }
  }

  std::mt19937 random_;
  bool with_f16_;
  DType dtype_ = DType::f32;  ///< Of the step in hand.
  RandomGraph made_;
  std::vector<Value> values_;
  std::vector<State> states_;
  int outputs_ = 0;
};

}  // namespace

RandomGraph make_random_graph(unsigned seed, int steps, bool with_f16) {
  return GraphGrower(seed, with_f16).grow(steps);
}

Executable reference_program(const RandomGraph& sample) {
  return compile(sample.graph, Parameters(reference_device(), sample.weights), {.optimize = false});
}

NamedTensors reference_outputs(const RandomGraph& sample) {
  return Session(reference_program(sample)).run(sample.inputs);
}

// A relative bound would not do: an output such as x - mean(x) may hold nothing but rounding errors.
testing::AssertionResult outputs_agree(const NamedTensors& actual, const NamedTensors& expected, double tolerance) {
  for (const auto& [name, tensor] : expected) {
    if (actual.at(name).type() != tensor.type()) return testing::AssertionFailure() << name << " has another type";
    const std::vector<float> entries = actual.at(name).to_vector<float>();
    auto found = entries.begin();
    for (const float wanted : tensor.to_vector<float>()) {
      const bool close = std::abs(*found - wanted) <= tolerance * std::max(1.0F, std::abs(wanted));
      if (!close) return testing::AssertionFailure() << name << " holds " << *found << " in place of " << wanted;
      ++found;
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace pumice::test
