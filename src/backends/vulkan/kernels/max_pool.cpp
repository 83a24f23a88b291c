#include "shaders/max_pool.h"

#include "backends/vulkan/kernels/kernels.h"

namespace pumice::vulkan {

// The shader unrolls its window. A larger one is two reductions, one along each axis.
bool suits_max_pool(const Node& node, const Hardware& /*hardware*/) {
  const Value x = node.input(0);
  return x.rank() == 4 && is_float(x.dtype()) && x.type().elements() > 0 &&
         element_count(node.attributes().integers("kernel")) <= 25;
}

void encode(Encoder& encoder, const plan::MaxPool& kernel) {
  const plan::View &x = kernel.x, &out = kernel.out;
  const plan::View x_cells = plan::transposed(x, plan::channels_last_order());
  const plan::View out_cells = plan::transposed(out, plan::channels_last_order());
  const int width = x.size(1) % 8 == 0 && all_aligned({&x_cells, &out_cells}, 8) ? 8 : 1;
  encoder.launch<shaders::MaxPool>(
      {.kernel_h = kernel.kernel[0], .kernel_w = kernel.kernel[1], .type = x.dtype, .cells = width == 8},
      {encoder.pointer(x),
       encoder.pointer(out),
       {out.size(0), out.size(1) / width, out.size(2), out.size(3)},
       image_strides(x),
       image_strides(out),
       {x.size(2), x.size(3)},
       words(kernel.stride),
       words(kernel.padding),
       words(kernel.dilation)},
      {ceil_div(out.elements() / width, default_threads)});
}

}  // namespace pumice::vulkan
