#include <cmath>

#include "backends/cpu/integers.h"
#include "backends/cpu/operators.h"

namespace pumice::cpu {
namespace {

constexpr Index reduce_stage = 4096;

ir::Op combiner_of(ir::Op reduction) {
  switch (reduction) {
    case ir::Op::reduce_sum: return ir::Op::add;
    case ir::Op::reduce_product: return ir::Op::multiply;
    case ir::Op::reduce_min: return ir::Op::minimum;
    default: return ir::Op::maximum;
  }
}

/// One row at a time, with vectors along it.
class RowReduceOperator final : public Operator {
 public:
  explicit RowReduceOperator(const plan::Reduce& kernel)
      : kernel_(kernel),
        op_(combiner_of(kernel.op)),
        columns_(kernel.x.size(1)),
        stage_(scratch.reserve<std::byte>(reduce_stage * Index{sizeof(std::int64_t)})),
        partials_(scratch.reserve<float>(ceil_div(columns_, reduce_stage))) {}

  void run(const Context& context) const override {
    const Pointer x = context.at(kernel_.x), out = context.at(kernel_.out);
    context.each_item(kernel_.x.size(0), columns_ + 32, [&](Index r, std::byte* memory) {
      const Block row = {x + plan::offset_in(kernel_.x.axes[0], r), 0, kernel_.x.stride(1)};
      if (is_float(out.dtype)) {
        const float result = fold_floats(context.simd, row, memory);
        store_block(context.simd, &result, 1, 1, 1, {out + r});
      } else {
        const std::int64_t result =
            is_float(x.dtype) ? argmax_floats(context.simd, row, memory) : fold_integers(row, memory);
        store_block(&result, 1, 1, 1, {out + r});
      }
    });
  }

 private:
  const float* chunk_of(const Simd& simd, const Block& row, Index first, Index count, std::byte* memory) const {
    if (row.is_direct(count)) return row.at(0, first).start.as<float>();
    auto* stage = reinterpret_cast<float*>(stage_.in(memory));
    load_block(simd, row.at(0, first), 1, count, stage, count);
    return stage;
  }

  float fold_floats(const Simd& simd, const Block& row, std::byte* memory) const {
    float* partials = partials_.in(memory);
    for (Index first = 0; first < columns_; first += reduce_stage) {
      const Index count = std::min(reduce_stage, columns_ - first);
      partials[first / reduce_stage] = simd.fold(op_, chunk_of(simd, row, first, count, memory), count);
    }
    return columns_ <= reduce_stage ? partials[0] : simd.fold(op_, partials, ceil_div(columns_, reduce_stage));
  }

  Index argmax_floats(const Simd& simd, const Block& row, std::byte* memory) const {
    const float largest = fold_floats(simd, row, memory);
    const auto find = [&](const float* values, Index count) {
      return std::find_if(values, values + count, [&](float x) { return x == largest || std::isnan(x); }) - values;
    };
    const Index first = find(partials_.in(memory), ceil_div(columns_, reduce_stage)) * reduce_stage;
    const Index count = std::min(reduce_stage, columns_ - first);
    return first + find(chunk_of(simd, row, first, count, memory), count);
  }

  std::int64_t fold_integers(const Block& row, std::byte* memory) const {
    auto* values = reinterpret_cast<std::int64_t*>(stage_.in(memory));
    std::int64_t result = 0;
    Index place = 0;
    for (Index first = 0; first < columns_; first += reduce_stage) {
      Index count = std::min(reduce_stage, columns_ - first);
      load_block(row.at(0, first), 1, count, values, count);
      if (kernel_.op == ir::Op::argmax) {
        const std::int64_t* best = std::max_element(values, values + count);
        if (first == 0 || *best > result) place = first + (best - values);
        values[0] = *best;
        count = 1;
      }
      for (; count > 1; count -= count / 2) integer_op(op_, values, values + (count - count / 2), values, count / 2);
      if (first > 0) integer_op(op_, values, &result, values, 1);
      result = values[0];
    }
    return kernel_.op == ir::Op::argmax ? place : result;
  }

  const plan::Reduce& kernel_;
  ir::Op op_;
  Index columns_;
  Slot<std::byte> stage_;
  Slot<float> partials_;
};

/// Many rows of floats at a time, with vectors across them: for short rows, and for rows that lie side by side.
class ColumnReduceOperator final : public Operator {
 public:
  explicit ColumnReduceOperator(const plan::Reduce& kernel)
      : kernel_(kernel),
        op_(combiner_of(kernel.op)),
        columns_(kernel.x.size(1)),
        height_(std::max<Index>(64, reduce_stage / 2 / columns_ / max_lanes * max_lanes)),
        stage_(scratch.reserve<float>(reduce_stage)),
        totals_(scratch.reserve<float>(height_)) {}

  void run(const Context& context) const override {
    const Index rows = kernel_.x.size(0);
    context.each_item(ceil_div(rows, height_), height_ * columns_, [&](Index item, std::byte* memory) {
      reduce_rows(context, item * height_, std::min(height_, rows - item * height_), memory);
    });
  }

 private:
  void reduce_rows(const Context& context, Index first_row, Index rows, std::byte* memory) const {
    const Simd& simd = context.simd;
    const plan::View& x = kernel_.x;
    float* stage = stage_.in(memory);
    float* totals = totals_.in(memory);
    for (Index first = 0; first < columns_; first += reduce_stage / height_) {
      Index count = std::min(reduce_stage / height_, columns_ - first);
      for_each_run(x.axes[0], first_row, rows, [&](Index done, Index offset, Index length) {
        const Block block = {context.at(x) + offset, x.stride(1), x.stride(0)};
        load_block(simd, block.at(first, 0), count, length, stage + done, rows);
      });
      for (; count > 1; count -= count / 2) {
        simd.binary(op_, stage, stage + (count - count / 2) * rows, stage, count / 2 * rows);
      }
      if (first == 0) {
        std::copy_n(stage, rows, totals);
      } else {
        simd.binary(op_, totals, stage, totals, rows);
      }
    }
    simd.narrow(totals, (context.at(kernel_.out) + first_row).data, kernel_.out.dtype, rows);
  }

  const plan::Reduce& kernel_;
  ir::Op op_;
  Index columns_, height_;
  Slot<float> stage_, totals_;
};

}  // namespace

OperatorPtr make_operator(const plan::Reduce& kernel, const Setup& /*setup*/) {
  const bool across = kernel.x.size(1) < 32 || (kernel.x.stride(0) == 1 && !kernel.x.is_unit(1));
  if (across && is_float(kernel.out.dtype)) return std::make_unique<ColumnReduceOperator>(kernel);
  return std::make_unique<RowReduceOperator>(kernel);
}

}  // namespace pumice::cpu
