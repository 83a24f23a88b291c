// Graphs in which a pass could let a kernel overwrite what is still to be read. Every value is a small integer.

#include <pumice/pumice.h>

#include <numeric>

#include "support/devices.h"

namespace pumice {
namespace {

using Floats = std::vector<float>;

Floats counting(int count, float first = 0) {
  Floats values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

class Aliasing : public test::DeviceTest {
 protected:
  Value vector_state(const char* name) { return graph.state(name, DType::f32, {4}); }
  Value index(int value) { return full(graph, DType::i32, {}, value); }
  Value floats(const Floats& values) { return graph.constant(Tensor({std::ssize(values)}, values)); }

  /// Runs twice in one submission, and compares the outputs and states that `expected` names.
  void expect_after_two_runs(const NamedTensors& start, const std::vector<std::pair<std::string, Floats>>& expected) {
    for (const bool optimize : {true, false}) {
      Session session(compile(graph, device(), {.optimize = optimize}));
      for (const auto& [name, tensor] : start) session.tensor(name).write(tensor);
      session.submit(2);
      for (const auto& [name, values] : expected) {
        EXPECT_EQ(session.tensor(name).read().to_vector<float>(), values) << name << ", optimize " << optimize;
      }
    }
  }

  Graph graph;
  const Tensor one_to_four = Tensor({4}, counting(4, 1));
};

PUMICE_TEST_ON_EVERY_DEVICE(Aliasing);

TEST_P(Aliasing, AMatmulUpdatesItsOwnOperand) {
  constexpr int size = 256;
  Floats rotation(std::size_t{size} * size), expected(size);
  for (int i = 0; i < size; ++i) {
    rotation[i * size + (i + 1) % size] = 1;
    expected[(i + 2) % size] = static_cast<float>(i);
  }
  const Value state = graph.state("h", DType::f32, {1, size});
  graph.update(state, relu(matmul(state, graph.constant(Tensor({size, size}, rotation)))));
  expect_after_two_runs({{"h", Tensor({1, size}, counting(size))}}, {{"h", expected}});
}

TEST_P(Aliasing, AConvolutionUpdatesItsOwnOperand) {
  constexpr int size = 1024;
  const Value state = graph.state("h", DType::f32, {1, 1, size});
  graph.update(state, conv1d(state, reshape(floats({1, 0, 0}), {1, 1, 3}), {.padding = 1}));
  Floats delayed = counting(size, -2);
  delayed[0] = delayed[1] = 0;
  expect_after_two_runs({{"h", Tensor({1, 1, size}, counting(size))}}, {{"h", delayed}});
}

TEST_P(Aliasing, StatesChangeTogether) {
  const Value a = vector_state("a"), b = vector_state("b"), c = vector_state("c");
  graph.update(a, b);
  graph.update(b, c * 2);
  graph.update(c, slice(a, 0, -1, -5, -1));
  graph.output("old", a);
  expect_after_two_runs({{"a", one_to_four}, {"b", Tensor({4}, {5, 6, 7, 8})}},
                        {{"a", {0, 0, 0, 0}}, {"b", {8, 6, 4, 2}}, {"c", {8, 7, 6, 5}}, {"old", {5, 6, 7, 8}}});
}

TEST_P(Aliasing, AStateIsReadAfterItsUpdate) {
  const Value state = vector_state("s");
  const Value next = slice_update(state, crop(state, 0, 0, 3), index(1), 0);
  graph.update(state, next);
  graph.output("change", next - state);
  expect_after_two_runs({{"s", one_to_four}}, {{"s", {1, 1, 1, 2}}, {"change", {0, 0, -1, -1}}});
}

TEST_P(Aliasing, AnEarlyReadIsNotFusedPastAnUpdateInPlace) {
  const Value state = vector_state("s");
  const Value doubled = state * 2;
  const Value next = slice_update(state, crop(doubled, 0, 0, 1), index(0), 0);
  graph.update(state, next);
  graph.output("y", doubled + next);
  expect_after_two_runs({{"s", one_to_four}}, {{"s", {4, 2, 3, 4}}, {"y", {8, 6, 9, 12}}});
}

TEST_P(Aliasing, OneStateIsUpdatedInPlaceForAnother) {
  const Value a = vector_state("a"), b = vector_state("b");
  graph.update(a, b + 1);
  graph.update(b, slice_update(a, floats({9}), index(2), 0));
  expect_after_two_runs({{"a", one_to_four}}, {{"a", {2, 3, 10, 5}}, {"b", {1, 1, 9, 1}}});
}

TEST_P(Aliasing, OnlyUpdatedStatesAreOverwritten) {
  const Value x = graph.input("x", DType::f32, {4}), kept = vector_state("kept");
  const Value nine = floats({9});
  graph.output("y", slice_update(x, nine, index(0), 0) + slice_update(kept, nine, index(3), 0));
  expect_after_two_runs({{"x", one_to_four}}, {{"x", {1, 2, 3, 4}}, {"kept", {0, 0, 0, 0}}, {"y", {9, 2, 3, 13}}});
}

TEST_P(Aliasing, OneValueIsManyOutputs) {
  const Value x = graph.input("x", DType::f32, {4}), state = vector_state("s");
  const Value total = x + state;
  graph.update(state, total);
  graph.output("input", x);
  graph.output("first", total);
  graph.output("second", total);
  graph.output("twice", concat({total, total}, 0));
  graph.output("turned", transpose(reshape(total, {2, 2}), 0, 1));
  const Floats doubled{2, 4, 6, 8};
  expect_after_two_runs({{"x", one_to_four}}, {{"input", {1, 2, 3, 4}},
                                               {"s", doubled},
                                               {"first", doubled},
                                               {"second", doubled},
                                               {"twice", {2, 4, 6, 8, 2, 4, 6, 8}},
                                               {"turned", {2, 6, 4, 8}}});
}

TEST_P(Aliasing, AGatherReadsAWholeTableThatIsAlsoStored) {
  const Value state = vector_state("s");
  const Value table = state + 1;
  const Value order = cast(floats({3, 0, -3, 2}), DType::i32);
  graph.output("padded", pad(table, {1}, {0}));
  graph.update(state, gather(table, order) * 2);
  expect_after_two_runs({{"s", one_to_four}}, {{"padded", {0, 11, 5, 7, 9}}, {"s", {18, 22, 10, 14}}});
}

TEST_P(Aliasing, EmptyTensorsKeepTheirPlacesAmongTheBindings) {
  const Value none = graph.input("none", DType::f32, {0}), x = graph.input("x", DType::f32, {4});
  const Value unused = graph.state("unused", DType::f32, {0}), state = vector_state("s");
  graph.update(unused, none);
  graph.update(state, slice_update(state + x, none, index(1), 0));
  graph.output("empty", none * 2);
  graph.output("y", concat({none, state, pad(none, {1}, {0}), unsqueeze(sum(none), 0)}, 0));
  expect_after_two_runs({{"none", Tensor()}, {"x", one_to_four}},
                        {{"empty", {}}, {"s", {2, 4, 6, 8}}, {"y", {1, 2, 3, 4, 0, 0}}});
}

}  // namespace
}  // namespace pumice
