#include "shaders/mlp.h"

#include "backends/vulkan/kernels/kernels.h"

namespace pumice::vulkan {
namespace {

constexpr int mlp_tile = 64, widest_mlp = 128;

}  // namespace

// Wider rows no longer fit in registers, and fewer would leave compute units idle.
bool suits_mlp(const plan::Mlp& kernel, const Hardware& hardware) {
  const plan::Matmul &expand = kernel.expand, &contract = kernel.contract;
  const plan::Epilogue &first = expand.epilogue, &second = contract.epilogue;
  const auto is_dense_half = [](const plan::View* view) {
    return !*view || (view->dtype == DType::f16 && view->is_contiguous() && view->offset % 8 == 0);
  };
  const std::int64_t width = expand.a.size(2);
  return hardware.tier == Tier::nv && width % 32 == 0 && width <= widest_mlp && contract.out.size(2) == width &&
         expand.b.size(1) % mlp_tile == 0 && expand.a.size(1) >= mlp_tile * hardware.compute_units &&
         std::ranges::all_of(std::array{&expand.a, &expand.b, &contract.b, &contract.out, &second.residual},
                             is_dense_half) &&
         first.bias && second.bias && all_aligned({&first.bias, &second.bias}, 8) && first.scale == 1 &&
         second.scale == 1 && !second.activation && !second.clamps();
}

void encode([[maybe_unused]] Encoder& encoder, [[maybe_unused]] const plan::Mlp& kernel) {
#ifdef PUMICE_COOPERATIVE_SHADERS
  const plan::Matmul &expand = kernel.expand, &contract = kernel.contract;
  const plan::View& residual = contract.epilogue.residual;
  const std::int64_t rows = expand.a.size(1);
  encoder.launch<shaders::Mlp>(
      {.threads = 128,
       .tile_m = mlp_tile,
       .tile_h = mlp_tile,
       .width = expand.a.size(2),
       .has_residual = bool(residual)},
      {encoder.pointer(expand.a), encoder.pointer(expand.b), encoder.pointer(expand.epilogue.bias),
       encoder.pointer(contract.b), encoder.pointer(contract.epilogue.bias), encoder.pointer(residual),
       encoder.pointer(contract.out), encoder.overflow_flag(), rows, expand.b.size(1)},
      {.groups = ceil_div(rows, mlp_tile), .variant = &shaders::Mlp::nv, .epilogue = &expand.epilogue});
#endif
}

}  // namespace pumice::vulkan
