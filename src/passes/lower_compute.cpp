#include <algorithm>

#include "core/check.h"
#include "passes/lowering.h"

namespace pumice::passes {
namespace {

using ir::Op;
using plan::View;

float real_attribute(const Node& node, const char* name) { return static_cast<float>(node.attributes().real(name)); }

/// [rows, last axis], with adjacent columns.
View as_rows(Lowering& lowering, const View& view) {
  const std::int64_t columns = view.size(view.rank() - 1);
  const View rows = lowering.reshape(view, {view.elements() / columns, columns});
  return rows.is_flat(0) && rows.is_unit(1) ? rows : lowering.relaid(rows, rows.dtype);
}

/// Copies a matmul operand [batch, rows, K] into adjacent, aligned rows. A broadcast batch stays broadcast.
View packed_rows(Lowering& lowering, View view) {
  const Shape shape = view.shape();
  if (plan::simplified(view.axes[0]) == plan::Axis{{shape[0], 0}}) view.axes[0] = plan::Axis(1);
  return plan::broadcast_to(lowering.relaid(view, view.dtype, {}, lowering.target().matmul_row_multiple), shape);
}

View lower_matmul(Lowering& lowering, const Node& node) {
  const Value result = node.output();
  const std::int64_t depth = node.input(0).dim(-1);
  const std::int64_t columns = result.dim(-1);
  const std::int64_t batch = result.type().elements() / (result.dim(-2) * columns);
  View a = lowering.reshape(lowering[node.input(0)], {batch, result.dim(-2), depth});
  View b = plan::transposed(lowering.reshape(lowering[node.input(1)], {batch, depth, columns}), {0, 2, 1});

  // Rows that come in evenly spaced runs, as the windows of several signals do, are a batch.
  constexpr std::int64_t shortest_run = 64;
  if (batch == 1 && a.is_unit(2) && a.axes[1].size() == 2 && a.axes[1][1].size >= shortest_run) {
    a.axes = {{a.axes[1][0]}, {a.axes[1][1]}, a.axes[2]};
    b = plan::broadcast_to(b, {a.size(0), columns, depth});
  }
  View out = lowering.temporary(result.dtype(), result.shape());
  plan::Matmul kernel{a, b, lowering.reshape(out, {a.size(0), a.size(1), columns})};
  const plan::Target& target = lowering.target();
  const std::int64_t multiple = target.wants_alignment(kernel) ? target.matmul_row_multiple : 1;
  for (View* operand : {&kernel.a, &kernel.b}) {
    if (!operand->is_flat(1) || !operand->is_unit(2) || !operand->is_aligned(multiple)) {
      *operand = packed_rows(lowering, *operand);
    }
  }
  if (!lowering.try_emit(kernel)) {
    lowering.emit(plan::Matmul{packed_rows(lowering, kernel.a), packed_rows(lowering, kernel.b), kernel.out});
  }
  return out;
}

View lower_conv(Lowering& lowering, const Node& node) {
  const Attributes& attributes = node.attributes();
  const auto pair = [&](const char* name) {
    return std::array{attributes.integers(name)[0], attributes.integers(name)[1]};
  };
  View x = lowering[node.input(0)];
  const std::int64_t groups = attributes.integer("groups");
  const bool is_depthwise = x.size(1) == groups && node.output().dim(1) == groups;
  const bool is_wanted = lowering.target().wants_channels_last(node);
  // Kernels with vectors along the channels are so much faster that they repay a copy, given enough channels.
  constexpr std::int64_t fewest_channels = 16;
  if ((is_depthwise || is_wanted) && x.size(1) >= fewest_channels && !x.is_unit(1)) {
    x = lowering.relaid(x, x.dtype, channels_last_order());
  } else if (std::ranges::any_of(x.axes, [](const plan::Axis& axis) { return axis.size() > 1; })) {
    x = lowering.relaid(x, x.dtype, plan::memory_order(x));
  }
  const Shape order = is_wanted || x.stride(1) == 1 ? channels_last_order() : Shape{};
  View out = lowering.temporary(node.output().dtype(), node.output().shape(), order);
  const View w = lowering.contiguous(plan::transposed(lowering[node.input(1)], {2, 3, 1, 0}));
  lowering.emit(plan::Conv{x, w, out, pair("stride"), pair("padding"), pair("dilation"), groups});
  return out;
}

View lower_reduction(Lowering& lowering, const Node& node) {
  View x = lowering[node.input(0)];
  const int last = x.rank() - 1;
  // Rows are visited, and results laid out, in the order in which they lie in memory.
  View rows = x;
  rows.axes.pop_back();
  Shape order = plan::memory_order(rows);
  View out = lowering.temporary(node.output().dtype(), node.output().shape(), order);
  order.push_back(last);
  x = lowering.reshape(plan::transposed(x, order), {out.elements(), x.size(last)});
  if (!x.is_flat(1)) x = lowering.relaid(x, x.dtype);
  lowering.emit(plan::Reduce{ir::op_of(node), x, plan::dense_view(out.storage, out.dtype, {out.elements()})});
  return out;
}

View lower_attention(Lowering& lowering, const Node& node) {
  View out = lowering.temporary(node.output().dtype(), node.output().shape());
  plan::Attention kernel{lowering[node.input(0)], lowering[node.input(1)], lowering[node.input(2)], out};
  if (node.inputs().size() > 3) kernel.key_lengths = lowering.dense(node.input(3));
  kernel.scale = real_attribute(node, "scale");
  kernel.causal = node.attributes().integer("causal") != 0;
  // Keys and values are often far larger than the queries, so they are the last to be copied.
  for (View* operand : {&kernel.q, &kernel.k, &kernel.v}) {
    if (lowering.try_emit(kernel)) return out;
    *operand = lowering.contiguous(*operand, out.dtype);
  }
  lowering.emit(kernel);
  return out;
}

std::vector<View> lower_cached_attention(Lowering& lowering, const Node& node) {
  plan::CachedAttention kernel{
      lowering[node.input(0)],       lowering[node.input(1)],
      lowering[node.input(2)],       lowering.writable(node, 3),
      lowering.writable(node, 4),    lowering.dense(node.input(5)),
      lowering.dense(node.input(6)), lowering.temporary(node.output().dtype(), node.output().shape()),
      real_attribute(node, "scale")};
  const auto has_own_dtype = [&](const View* view) { return view->dtype == kernel.out.dtype; };
  const std::array operands{&kernel.q, &kernel.k, &kernel.v};
  if (!std::ranges::all_of(operands, has_own_dtype) || !lowering.try_emit(kernel)) {
    for (View* operand : operands) *operand = lowering.contiguous(*operand, kernel.out.dtype);
    lowering.emit(kernel);
  }
  return {kernel.out, kernel.keys, kernel.values};
}

std::vector<View> lower_search_step(Lowering& lowering, const Node& node) {
  std::vector<View> state;
  for (int i = 2; i < std::ssize(node.inputs()); ++i) state.push_back(lowering.writable(node, i));
  lowering.emit(plan::SearchStep{lowering.dense(node.input(0)), lowering.dense(node.input(1)), state[0], state[1],
                                 state[2], state[3], state[4], state[5],
                                 static_cast<int>(node.attributes().integer("beams"))});
  return state;
}

View lower_cross_entropy(Lowering& lowering, const Node& node) {
  View out = lowering.temporary(DType::f32, node.output().shape());
  lowering.emit(plan::CrossEntropy{lowering.contiguous(lowering[node.input(0)]),
                                   lowering.contiguous(lowering[node.input(1)]), out, real_attribute(node, "smoothing"),
                                   node.attributes().integer("ignore_index")});
  return out;
}

View lower_row_op(Lowering& lowering, const Node& node) {
  const View x = as_rows(lowering, lowering[node.input(0)]);
  View result = lowering.temporary(node.output().dtype(), node.output().shape());
  const View out = as_rows(lowering, result);
  if (ir::op_of(node) == Op::softmax) {
    lowering.emit(plan::Softmax{x, out});
  } else if (ir::op_of(node) == Op::interpolate1d) {
    lowering.emit(plan::Interpolate{x, out, static_cast<ir::Mapping>(node.attributes().integer("mapping"))});
  } else {
    plan::Norm norm{.epsilon = real_attribute(node, "epsilon")};
    if (node.inputs().size() > 1) {
      norm.gain = lowering.contiguous(lowering[node.input(1)], DType::f32);
      norm.bias = lowering.contiguous(lowering[node.input(2)], DType::f32);
    }
    lowering.emit(plan::LayerNorm{x, out, norm});
  }
  return result;
}

}  // namespace

std::vector<View> lower_compute(Lowering& lowering, const Node& node) {
  for (const Value& input : node.inputs()) {
    if (!lowering[input]) fail(ErrorKind::unsupported, "{}: operand {} is empty", node.op(), to_string(input.type()));
  }
  const Op op = ir::op_of(node);
  if (ir::is_reduction(op)) return {lower_reduction(lowering, node)};
  switch (op) {
    case Op::matmul: return {lower_matmul(lowering, node)};
    case Op::conv2d: return {lower_conv(lowering, node)};
    case Op::attention: return {lower_attention(lowering, node)};
    case Op::cached_attention: return lower_cached_attention(lowering, node);
    case Op::search_step: return lower_search_step(lowering, node);
    case Op::softmax_cross_entropy: return {lower_cross_entropy(lowering, node)};
    case Op::softmax:
    case Op::layer_norm:
    case Op::interpolate1d: return {lower_row_op(lowering, node)};
    default: fail(ErrorKind::internal, "internal error: there is no kernel for {}", node.op());
  }
}

}  // namespace pumice::passes
