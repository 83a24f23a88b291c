#include "plan/kernels/matmul.h"

namespace pumice::plan {
namespace {

/// Copies an operand [batch, rows, K] into adjacent, aligned rows. A broadcast batch stays broadcast.
View packed_rows(Lowering& lowering, View view) {
  const Shape shape = view.shape();
  if (simplified(view.axes[0]) == Axis{{shape[0], 0}}) view.axes[0] = Axis(1);
  return broadcast_to(lowering.materialize(view, view.dtype, {}, lowering.target().matmul_row_multiple), shape);
}

}  // namespace

bool Matmul::canonicalize(const Target& target) {
  const auto is_matrix = [](const View& view) {
    return view.is_flat(1) && view.is_flat(2) && (view.is_unit(2) || view.is_unit(1));
  };
  if (!share_axis({&a, &b, &out, &epilogue.residual}, 0, 2) || !is_matrix(a) || !is_matrix(b)) return false;
  const bool is_plain = !prologue && a.is_unit(2) && b.is_unit(2);
  return has_adjacent_rows(out) && has_adjacent_rows(epilogue.residual) && has_adjacent_rows(normalized) &&
         all_contiguous({&epilogue.bias, &b_scales}) && (!prologue || prologue->is_canonical()) &&
         (is_plain || target.accepts(*this));
}

KernelCost Matmul::cost() const {
  const std::string batch = a.size(0) > 1 ? fmt::format("{} of ", a.size(0)) : "";
  return {fmt::format("{}matmul {}{}{}", prologue ? "norm + " : "", batch, sizes_of({a.size(1), b.size(1), a.size(2)}),
                      epilogue.suffix()),
          2.0 * static_cast<double>(out.elements()) * static_cast<double>(a.size(2))};
}

std::vector<View> Matmul::lower(Lowering& lowering, const Node& node) {
  const Value result = node.output();
  const std::int64_t depth = node.input(0).dim(-1);
  const std::int64_t columns = result.dim(-1);
  const std::int64_t batch = result.type().elements() / (result.dim(-2) * columns);
  View a = lowering.reshape(lowering[node.input(0)], {batch, result.dim(-2), depth});
  View b = transposed(lowering.reshape(lowering[node.input(1)], {batch, depth, columns}), {0, 2, 1});

  // Rows that come in evenly spaced runs, as the windows of several signals do, are a batch.
  constexpr std::int64_t shortest_run = 64;
  if (batch == 1 && a.is_unit(2) && a.axes[1].size() == 2 && a.axes[1][1].size >= shortest_run) {
    a.axes = {{a.axes[1][0]}, {a.axes[1][1]}, a.axes[2]};
    b = broadcast_to(b, {a.size(0), columns, depth});
  }
  const View out = lowering.result(node);
  Matmul kernel{a, b, lowering.reshape(out, {a.size(0), a.size(1), columns})};
  const Target& target = lowering.target();
  // A constant is turned at compile time, for nothing. Any other transposed operand is read in place if it can be.
  for (View* operand : {&kernel.a, &kernel.b}) {
    if (!operand->is_unit(2) && lowering.storage_of(*operand).constant) *operand = packed_rows(lowering, *operand);
  }
  // In x' dy, a copy that keeps the rows of x is one that their producer can often make unnecessary.
  const auto is_transposed = [](const View& view) { return !view.is_unit(2) && view.stride(1) == 1; };
  if (is_transposed(kernel.a) && is_transposed(kernel.b)) {
    for (View* operand : {&kernel.a, &kernel.b}) {
      if (operand->is_flat(1) && operand->is_flat(2)) continue;
      *operand = lowering.materialize(*operand, operand->dtype, {0, 2, 1}, target.matmul_row_multiple);
    }
  }
  if (!(kernel.a.is_unit(2) && kernel.b.is_unit(2)) && lowering.try_emit(kernel)) return {out};
  const std::int64_t multiple = target.wants_alignment(kernel) ? target.matmul_row_multiple : 1;
  for (View* operand : {&kernel.a, &kernel.b}) {
    if (!operand->is_flat(1) || !operand->is_unit(2) || !operand->is_aligned(multiple)) {
      *operand = packed_rows(lowering, *operand);
      if (operand == &kernel.a && !kernel.b.is_unit(2) && lowering.try_emit(kernel)) return {out};
    }
  }
  if (!lowering.try_emit(kernel)) {
    lowering.emit(Matmul{packed_rows(lowering, kernel.a), packed_rows(lowering, kernel.b), kernel.out});
  }
  return {out};
}

}  // namespace pumice::plan
