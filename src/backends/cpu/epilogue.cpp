#include "backends/cpu/epilogue.h"

#include <array>

namespace pumice::cpu {
namespace {

void add_strided(const Simd& simd, const Block& addend, const Sums& sums) {
  // Several rows at once, so that a transposed addend is turned in registers.
  constexpr Index band = 16, chunk = 128;
  std::array<float, band * chunk> stage;
  for (Index first = 0; first < sums.rows; first += band) {
    for (Index c = 0; c < sums.columns; c += chunk) {
      const Index rows = std::min(band, sums.rows - first), count = std::min(chunk, sums.columns - c);
      load_block(simd, addend.at(first, c), rows, count, stage.data(), chunk);
      for (Index r = 0; r < rows; ++r) {
        float* row = sums.data + (first + r) * sums.pitch + c;
        simd.binary(ir::Op::add, row, stage.data() + r * chunk, row, count);
      }
    }
  }
}

}  // namespace

void finish_sums(const Simd& simd, const plan::Epilogue& epilogue, const Sums& sums, const Destination& to) {
  const bool strided_residual = to.residual.start && !to.residual.is_direct(sums.columns);
  const bool direct = !strided_residual && to.out.is_direct(sums.columns);
  simd.finish({.rows = sums.rows,
               .columns = sums.columns,
               .sums = sums.data,
               .sums_row = sums.pitch,
               .scale = epilogue.scale,
               .column_bias = to.column_bias,
               .row_bias = to.row_bias,
               .activation = epilogue.activation,
               .alpha = epilogue.alpha,
               .residual = strided_residual ? nullptr : to.residual.start.as<float>(),
               .residual_row = to.residual.row,
               .out = direct ? to.out.start.as<float>() : sums.data,
               .out_row = direct ? to.out.row : sums.pitch});
  if (strided_residual) add_strided(simd, to.residual, sums);
  for (Index r = 0; r < sums.rows && epilogue.clamps(); ++r) {
    float* row = direct ? to.out.start.as<float>() + r * to.out.row : sums.data + r * sums.pitch;
    simd.ramp({.low = epilogue.low, .high = epilogue.high}, row, nullptr, row, sums.columns);
  }
  if (!direct) store_block(simd, sums.data, sums.pitch, sums.rows, sums.columns, to.out);
}

Destination matmul_destination(const Context& context, const plan::Matmul& kernel, Index batch, Index row,
                               Index column) {
  const auto block = [&](const plan::View& view) {
    if (!view) return Block{};
    return Block{context.at(view) + plan::offset_in(view.axes[0], batch), view.stride(1), 1}.at(row, column);
  };
  return {block(kernel.out), block(kernel.epilogue.residual), (context.at(kernel.epilogue.bias) + column).as<float>()};
}

Destination conv_destination(const Context& context, const plan::Conv& kernel, Index image, Index channel, Index y,
                             Index x) {
  const auto block = [&](const plan::View& view) {
    if (!view) return Block{};
    const Pointer line = context.at(view) + (image * view.stride(0) + y * view.stride(2));
    return Block{line, view.stride(3), view.stride(1)}.at(x, channel);
  };
  return {block(kernel.out), block(kernel.epilogue.residual), (context.at(kernel.epilogue.bias) + channel).as<float>()};
}

}  // namespace pumice::cpu
