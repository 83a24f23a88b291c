// The product of weights quantised for each output channel with activations quantised in groups as they arrive.

#include <numeric>

#include "backends/cpu/constants.h"
#include "backends/cpu/gemm.h"

namespace pumice::cpu {
namespace {

/// Rows between epilogues: a multiple of every instruction set's tile.
constexpr Index int8_strip_rows = 12;

class Int8MatmulOperator final : public Operator {
 public:
  Int8MatmulOperator(const plan::Matmul& kernel, const Setup& setup)
      : kernel_(kernel),
        rows_(kernel.a.size(1)),
        depth_(round_up(kernel.a.size(2), 4)),
        groups_(ceil_div(depth_, int8_group)),
        tiling_(kernel.a.size(0), rows_, kernel.b.size(1), depth_, setup) {
    const Index columns = round_up(kernel.b.size(1), setup.simd.panel);
    MemoryLayout layout;
    weights_ = layout.reserve<std::int8_t>(columns * depth_);
    weight_sums_ = layout.reserve<float>(columns * groups_);
    const std::string form = "int8 panels " + std::to_string(setup.simd.panel);
    packed_ = const_cast<std::byte*>(
        setup.constants.packed(kernel.b, form, layout.bytes(),
                               [&](const Pointer& source, std::byte* packed) { pack(setup, source, packed); }));
    weight_scales_ = reinterpret_cast<const float*>(setup.constants.packed(
        kernel.b_scales, form, columns * Index{sizeof(float)}, [&](const Pointer& source, std::byte* packed) {
          std::copy_n(source.data, kernel.b.size(1) * sizeof(float), packed);
        }));

    activations_ = shared.reserve<std::uint8_t>(kernel.a.size(0) * rows_ * depth_);
    activation_scales_ = shared.reserve<GroupScale>(kernel.a.size(0) * rows_ * groups_);
    stage_ = scratch.reserve<float>(std::max(depth_, int8_strip_rows * tiling_.width()));
  }

  void run(const Context& context) const override {
    const plan::View& a = kernel_.a;
    const Pointer start = context.at(a);
    const Index count = a.size(2);
    context.each_item(a.size(0) * rows_, count, [&](Index row, std::byte* memory) {
      const Pointer from = start + (plan::offset_in(a.axes[0], row / rows_) + row % rows_ * a.stride(1));
      const float* values = floats_at(context.simd, from, count, stage_.in(memory));
      context.simd.quantize(values, count, activations_.in(context.shared) + row * depth_,
                            activation_scales_.in(context.shared) + row * groups_);
    });
    context.each(tiling_.tasks(),
                 [&](Index task, std::byte* memory) { multiply(context, tiling_.task(task), memory); });
  }

 private:
  void pack(const Setup& setup, const Pointer& source, std::byte* packed) const {
    const Index panel = setup.simd.panel, columns = kernel_.b.size(1), count = kernel_.b.size(2);
    setup.pool.run(ceil_div(columns, panel), [&](Index task, int /*thread*/) {
      for (Index column = task * panel; column < std::min(columns, (task + 1) * panel); ++column) {
        const std::int8_t* row = source.as<std::int8_t>() + column * count;
        std::int8_t* to = weights_.in(packed) + task * panel * depth_ + column % panel * 4;
        for (Index k = 0; k < count; ++k) to[k / 4 * 4 * panel + k % 4] = row[k];
        float* sums = weight_sums_.in(packed) + task * panel * groups_ + column % panel;
        for (Index k = 0; k < count; k += int8_group, sums += panel) {
          *sums = static_cast<float>(std::accumulate(row + k, row + std::min(k + int8_group, count), 0));
        }
      }
    });
  }

  void multiply(const Context& context, const Region& task, std::byte* memory) const {
    Int8Product product = {.columns = task.columns,
                           .depth = depth_,
                           .b = weights_.in(packed_) + task.column * depth_,
                           .b_scales = weight_scales_ + task.column,
                           .b_sums = weight_sums_.in(packed_) + task.column * groups_,
                           .c = stage_.in(memory),
                           .c_row = tiling_.width()};
    for (Index row = task.row; row < task.row + task.rows; row += int8_strip_rows) {
      product.rows = std::min(int8_strip_rows, task.row + task.rows - row);
      product.a = activations_.in(context.shared) + (task.batch * rows_ + row) * depth_;
      product.a_scales = activation_scales_.in(context.shared) + (task.batch * rows_ + row) * groups_;
      const Destination to = matmul_destination(context, kernel_, task.batch, row, task.column);
      product.upcoming = to.upcoming();
      context.simd.multiply_int8(product);
      finish_sums(context.simd, kernel_.epilogue, {product.c, product.c_row, product.rows, task.columns}, to);
    }
  }

  const plan::Matmul& kernel_;
  Index rows_;
  Index depth_;  ///< Padded with weights of 0.
  Index groups_;
  Tiling tiling_;
  std::byte* packed_ = nullptr;
  Slot<std::int8_t> weights_;
  const float* weight_scales_ = nullptr;  ///< Padded to whole panels.
  Slot<float> weight_sums_;
  Slot<std::uint8_t> activations_;
  Slot<GroupScale> activation_scales_;
  Slot<float> stage_;
};

}  // namespace

OperatorPtr make_int8_matmul(const plan::Matmul& kernel, const Setup& setup) {
  return std::make_unique<Int8MatmulOperator>(kernel, setup);
}

}  // namespace pumice::cpu
