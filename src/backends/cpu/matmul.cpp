#include "backends/cpu/gemm.h"

namespace pumice::cpu {
namespace {

class MatmulOperator final : public Gemm {
 public:
  MatmulOperator(const plan::Matmul& kernel, const Setup& setup)
      : Gemm(kernel.a.size(1), kernel.b, {kernel.b.axes[0], kernel.b.axes[1][0], kernel.b.axes[2][0]}, kernel.epilogue,
             setup),
        kernel_(kernel) {}

 private:
  Strip read(const Context& context, const Region& region, float* stage) const override {
    const plan::View& a = kernel_.a;
    const Block matrix = {context.at(a) + plan::offset_in(a.axes[0], region.batch), a.stride(1), a.stride(2)};
    const Block rows = matrix.at(region.row, region.column);
    if (rows.is_direct(region.columns)) return {rows.start.as<float>(), rows.row};
    load_block(context.simd, rows, region.rows, region.columns, stage, region.columns);
    return {stage, region.columns};
  }

  std::pair<Destination, Index> destination(const Context& context, const Region& region) const override {
    return {matmul_destination(context, kernel_, region.batch, region.row, region.column), region.rows};
  }

  const plan::Matmul& kernel_;
};

}  // namespace

OperatorPtr make_operator(const plan::Matmul& kernel, const Setup& setup) {
  if (kernel.b_scales) return make_int8_matmul(kernel, setup);
  return std::make_unique<MatmulOperator>(kernel, setup);
}

}  // namespace pumice::cpu
