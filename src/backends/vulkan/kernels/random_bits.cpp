#include "shaders/random_bits.h"

#include "backends/vulkan/kernels/kernels.h"

namespace pumice::vulkan {

void encode(Encoder& encoder, const plan::RandomBits& kernel) {
  const std::int64_t rows = kernel.out.size(0);
  encoder.launch<shaders::RandomBits>({}, {encoder.pointer(kernel.key), encoder.pointer(kernel.out), rows},
                                      {ceil_div(rows, default_threads)});
}

}  // namespace pumice::vulkan
