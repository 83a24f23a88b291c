#include "backends/cpu/panels.h"

#include "backends/cpu/constants.h"

namespace pumice::cpu {
namespace {

/// Depths moved at a time: a cache line of f16, so that a transposition reads each line once.
constexpr Index pack_depth = 32;

void copy_halves(const Block from, Index depth, Index columns, std::uint16_t* to, Index width) {
  const auto* halves = from.start.as<const std::uint16_t>();
  for (Index c = 0; c < columns; ++c) {
    for (Index k = 0; k < depth; ++k) to[k * width + c] = halves[k * from.row + c * from.column];
  }
}

}  // namespace

Panels::Panels(const plan::View& operand, Matrices matrices, Index width, bool keep_half, const Setup& setup,
               MemoryLayout& shared)
    : operand_(operand),
      source_(std::move(matrices)),
      batch_(source_.batch),
      width_(width),
      dtype_(keep_half && operand.dtype == DType::f16 ? DType::f16 : DType::f32) {
  Index elements = ceil_div(source_.columns.size, width) * pitch();
  for (std::size_t dim = batch_.size(); dim-- > 0;) {
    if (batch_[dim].stride == 0) {
      source_.batch[dim].size = 1;
    } else {
      batch_[dim].stride = elements;
      elements *= batch_[dim].size;
    }
  }
  const Index bytes = elements * static_cast<Index>(size_of(dtype_));
  if (!setup.constants.holds(operand)) {
    each_run_ = shared.reserve<std::byte>(bytes);
    return;
  }
  const std::string form =
      to_string(dtype_) + " panels " + to_string({width, source_.columns.size, source_.depth.size});
  constant_ = setup.constants.packed(operand, form, bytes, [&](const Pointer& source, std::byte* packed) {
    pack({setup.simd, setup.pool}, source, packed);
  });
}

void Panels::prepare(const Context& context) const {
  if (!constant_) pack(context, context.at(operand_), each_run_.in(context.shared));
}

Pointer Panels::at(const Context& context, Index batch, Index column, Index depth) const {
  std::byte* data = constant_ ? const_cast<std::byte*>(constant_) : each_run_.in(context.shared);
  const Index offset = plan::offset_in(batch_, batch) + column / width_ * pitch() + depth * width_;
  return Pointer{data, dtype_, is_half() ? 2 : 4} + offset;
}

void Panels::pack(const Context& context, const Pointer& source, std::byte* packed) const {
  const Index panels = ceil_div(source_.columns.size, width_);
  context.each_item(plan::size_of(source_.batch) * panels, pitch(), [&](Index item, std::byte* /*scratch*/) {
    const Block matrix = {source + plan::offset_in(source_.batch, item / panels), source_.depth.stride,
                          source_.columns.stride};
    const Index first = item % panels * width_;
    const Index columns = std::min(width_, source_.columns.size - first);
    const Pointer panel = Pointer{packed, dtype_, is_half() ? 2 : 4} + item * pitch();
    if (columns < width_) std::fill(panel.data, (panel + pitch()).data, std::byte{0});
    for (Index k = 0; k < source_.depth.size; k += pack_depth) {
      const Index depth = std::min(pack_depth, source_.depth.size - k);
      if (is_half()) {
        copy_halves(matrix.at(k, first), depth, columns, panel.as<std::uint16_t>() + k * width_, width_);
      } else {
        load_block(context.simd, matrix.at(k, first), depth, columns, panel.as<float>() + k * width_, width_);
      }
    }
  });
}

}  // namespace pumice::cpu
