#include <algorithm>
#include <cmath>

#include "passes/plan/passes.h"
#include "plan/builder.h"
#include "plan/kernels/conv.h"
#include "plan/kernels/elementwise.h"
#include "plan/kernels/matmul.h"
#include "plan/schedule.h"

// This runs before elementwise kernels are joined, so each holds one op.

namespace pumice::passes {
namespace {

using ir::Op;
using plan::View;

/// The entries along `axis`, if `view` repeats them on every other axis.
std::optional<View> repeated_along(const View& view, int axis) {
  for (int i = 0; i < view.rank(); ++i) {
    if (i != axis && (!view.is_flat(i) || view.stride(i) != 0)) return std::nullopt;
  }
  return View{view.storage, view.dtype, view.offset, {view.axes[axis]}};
}

class EpilogueFuser {
 public:
  EpilogueFuser(plan::Plan& plan, const plan::Target& target) : builder_(plan, target), schedule_(plan) {}

  void run() {
    // A fused kernel takes its reader's place, where the loop meets it again.
    for (int i = 0; i < schedule_.size(); ++i) {
      if (const auto* matmul = schedule_.get<plan::Matmul>(i)) {
        absorb_reader(i, *matmul, 2);
      } else if (const auto* conv = schedule_.get<plan::Conv>(i)) {
        absorb_reader(i, *conv, 1);
      }
    }
    schedule_.finish();
  }

 private:
  template <class Producer>
  void absorb_reader(int index, Producer producer, int bias_axis) {
    const int next = schedule_.sole_reader(producer.out);
    const auto* reader = next < 0 ? nullptr : schedule_.get<plan::Elementwise>(next);
    if (reader == nullptr || reader->start || !schedule_.can_delay(index, next)) return;
    // Waiting for a distant copy, as of a gradient to its place among the others, would keep the operands alive.
    // `forward_stores` removes it without moving the producer.
    constexpr int farthest_copy = 64;
    if (plan::is_copy(*reader) && next - index > farthest_copy) return;
    if (std::ranges::count(reader->inputs, producer.out.storage, &View::storage) != 1) return;
    const View& read = *std::ranges::find(reader->inputs, producer.out.storage, &View::storage);

    const std::optional<View> out = plan::remapped(producer.out, read, reader->out);
    if (!out || !absorb_op(producer.epilogue, producer.out, *reader, read, bias_axis)) return;
    producer.out = *out;
    plan::Kernel fused = std::move(producer);
    if (plan::reads_storage_of(fused, *out) || !fused.canonicalize(builder_.target())) return;
    schedule_.remove(index);
    schedule_.replace(next, std::move(fused));
  }

  bool absorb_op(plan::Epilogue& epilogue, const View& out, const plan::Elementwise& reader, const View& read,
                 int bias_axis) {
    const plan::Instruction& instruction = reader.program.back();
    const bool is_open = !epilogue.activation && !epilogue.residual && !epilogue.clamps();
    if (plan::is_copy(reader)) return true;
    if (ir::is_activation(instruction.op) && is_open) {
      epilogue.activation = instruction.op;
      epilogue.alpha = instruction.real;
      return true;
    }
    const auto number = std::ranges::find(reader.program, Op::constant, &plan::Instruction::op);
    if (instruction.op == Op::multiply && number != reader.program.end() && is_open && !epilogue.bias) {
      epilogue.scale *= number->real;
      return true;
    }
    const bool has_bound = number != reader.program.end() && !std::isnan(number->real);
    if (instruction.op == Op::relu || (instruction.op == Op::maximum && has_bound)) {
      epilogue.low = std::max(epilogue.low, has_bound ? number->real : 0);
      epilogue.high = std::max(epilogue.high, epilogue.low);
      return true;
    }
    if (instruction.op == Op::minimum && has_bound) {
      epilogue.high = std::min(epilogue.high, number->real);
      epilogue.low = std::min(epilogue.low, epilogue.high);
      return true;
    }
    if (epilogue.clamps() || instruction.op != Op::add || reader.inputs.size() != 2) return false;
    const std::optional<View> addend = plan::remapped(out, read, reader.inputs[&read == reader.inputs.data() ? 1 : 0]);
    return addend && absorb_addend(epilogue, *addend, bias_axis);
  }

  bool absorb_addend(plan::Epilogue& epilogue, const View& addend, int bias_axis) {
    const std::optional<View> row = repeated_along(addend, bias_axis);
    if (row && !epilogue.bias && !epilogue.activation) {
      const plan::Storage& source = builder_.storage_of(*row);
      // Only a constant can be converted without another kernel.
      const bool is_weight = source.kind == plan::Storage::Kind::constant && row->elements() <= (1 << 16);
      if (is_weight || (row->dtype == DType::f32 && row->is_contiguous())) {
        epilogue.bias = builder_.contiguous(*row, DType::f32);
        return true;
      }
    }
    if (epilogue.residual) return false;
    epilogue.residual = addend;
    return true;
  }

  plan::Builder builder_;
  plan::Schedule schedule_;
};

}  // namespace

void fuse_epilogues(plan::Plan& plan, const plan::Target& target) { EpilogueFuser(plan, target).run(); }

}  // namespace pumice::passes
