#include "ops/harness.h"

namespace pumice::test {
namespace {

void single_views(CaseGraph& c) {
  const Value x = c.input({3, 5, 7});
  c.check(x);
  c.check(reshape(x, {7, -1}));
  c.check(transpose(x, {2, 0, 1}));
  c.check(slice(x, 2, 1, 6, 2));
  c.check(slice(x, 1, -1, -99, -2));
  c.check(broadcast_to(crop(x, 1, 4, 1), {2, 3, 3, 7}));
  c.check(unfold(x, 2, 3, 2, 2));
}

void stacked_views(CaseGraph& c) {
  const Value x = c.input({2, 6, 9, 5});
  const Value mixed = reshape(transpose(x, 1, 2), {6, 6, 15});
  c.check(transpose(mixed, 0, 2));
  c.check(slice(reshape(mixed, {-1}), 0, 7, 500, 11));
  c.check(unfold(unfold(transpose(x, 2, 3), 1, 2, 2), 3, 3, 3));
  c.check(transpose(reshape(x, {2, 2, 3, 3, 3, 5}), {5, 1, 3, 0, 4, 2}));
}

void large_transposes(CaseGraph& c) {
  c.check(transpose(c.input({2, 131, 67}), 1, 2));
  const Value whole_vectors = c.input({2, 132, 72});
  for (const int start : {0, 2}) c.check(transpose(crop(whole_vectors, 2, start, 68), 1, 2));
  c.check(transpose(c.input({128, 192}), 0, 1));
  c.check(transpose(c.input({3, 4099}), 0, 1));
}

void concats(CaseGraph& c) {
  const Value a = c.input({3, 2, 7}), b = c.input({3, 5, 7});
  c.check(concat({a, b, crop(b, 1, 0, 0), a}, 1));
  c.check(concat({b, transpose(c.input({3, 5, 3}), 0, 2)}, -1));
  c.check(concat({concat({a, a}, 0), full(c.graph(), c.dtype(), {1, 2, 7}, 1)}, 0));
  for (const Value& part : split(b, {1, 6}, 2)) c.check(part);
}

void concats_of_results(CaseGraph& c) {
  const Value x = c.input({5, 9});
  const Value shared = relu(x);
  const Value joined = concat({shared, -x, shared}, 1);
  c.check(shared);
  c.check(concat({joined, abs(joined)}, 0));
}

void pads(CaseGraph& c) {
  const Value x = c.input({2, 3, 5});
  c.check(pad(x, {1, 0, 2}, {0, 3, 1}, {.value = 1}));
  c.check(pad(x, {-1, 2}, {1, -3}));
  for (const PadMode mode : {PadMode::reflect, PadMode::edge, PadMode::wrap}) {
    c.check(pad(x, {2, 0}, {1, 4}, {.mode = mode}));
  }
}

void gathers(CaseGraph& c) {
  const Value x = c.input({11, 4, 9});
  c.check(gather(x, c.indices({2, 3}, {-11, 10}), 0));
  c.check(gather(transpose(x, 0, 2), c.indices({13}, {-30, 30}, DType::i64), 2));
  c.check(gather(x, c.indices({}, {2, 2}), 1));
  c.check(gather_elements(x, c.indices({11, 7, 9}, {-6, 5}), 1));
  c.check(gather_elements(x, c.indices({5, 3, 2}, {-1e12, 1e12}, DType::i64), 2));
}

void embeddings(CaseGraph& c) {
  const Value tokens = gather(c.weight({301, 64}), c.indices({3, 5}, {0, 300}));
  c.check(tokens * 8 + gather(c.weight({40, 64}), c.indices({5}, {0, 37}) + 2));
}

void slice_updates(CaseGraph& c) {
  const Value x = c.input({3, 9, 5});
  const Value update = c.input({3, 2, 5});
  for (const double start : {-4, 3, 8}) c.check(slice_update(x, update, c.indices({}, {start, start}), 1));
  c.check(slice_update(x, transpose(c.input({9, 3, 1}), 0, 1), c.indices({1}, {3, 3}), -1));
}

void ring_buffer_state(CaseGraph& c) {
  const Value ring = c.state(c.random({2, 7, 3}));
  const Value position = c.state(c.random(DType::i32, {}, {2, 2}));
  const Value next = slice_update(ring, c.input({2, 1, 3}), position, 1);
  c.graph().update(ring, next);
  c.graph().update(position, position + 1);
  c.check(crop(next, 1, 1, 4));
  c.check(ring);
}

void states_that_read_each_other(CaseGraph& c) {
  const Value a = c.state(c.random({9, 9})), b = c.state(c.random({9, 9}));
  const Value turned = c.state(c.random({33, 33})), shifted = c.state(c.random({70}));
  c.graph().update(a, b);
  c.graph().update(b, a);
  c.graph().update(turned, transpose(turned, 0, 1));
  c.graph().update(shifted, concat({c.input({3}), crop(shifted, 0, 0, 67)}, 0));
  c.check(maximum(a, c.state(c.random({9, 9}))));
}

void constant_outputs(CaseGraph& c) {
  c.check(full(c.graph(), c.dtype(), {3, 5}, 1));
  c.check(iota(c.graph(), c.dtype(), 101));
  c.check(transpose(c.graph().constant(c.random({3, 7})), 0, 1));
  const Value twice = c.input(Shape{});
  c.check(twice);
  c.check(twice);
}

void empty_tensors(CaseGraph& c) {
  const Value none = c.input({3, 0});
  c.check(none);
  c.check(exp(transpose(none, 0, 1)));
  c.check(sum(none, 1));
  c.check(max(none, 1));
  c.check(matmul(none, c.input({0, 2})));
  c.check(pad(none, {1}, {1}, {.value = 2}));
  c.check(conv1d(c.input({0, 2, 5}), c.weight({3, 2, 2})));
  c.check(gather(c.input({4, 2}), c.indices({0}, {0, 0})));
}

}  // namespace

OpCases movement_cases() {
  return {
      {"views", every_dtype, Match::exact, single_views},
      {"stacked_views", every_width, Match::exact, stacked_views},
      {"large_transposes", every_width, Match::exact, large_transposes},
      {"concat", every_width, Match::exact, concats},
      {"concat_of_results", f32_and_f16, Match::exact, concats_of_results},
      {"pad", every_width, Match::exact, pads},
      {"gather", every_width, Match::exact, gathers},
      {"embedding", f32_and_f16, Match::rounded, embeddings},
      {"slice_update", every_width, Match::exact, slice_updates},
      {"state_ring_buffer", every_width, Match::exact, ring_buffer_state},
      {"states_that_read_each_other", f32_and_f16, Match::exact, states_that_read_each_other},
      {"constant_outputs", every_width, Match::exact, constant_outputs},
      {"empty_tensors", f32_and_f16, Match::exact, empty_tensors},
  };
}

}  // namespace pumice::test
