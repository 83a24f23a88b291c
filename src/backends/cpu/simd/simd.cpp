// Highway compiles this file once for each instruction set, and the .inc files with it.

#include "backends/cpu/simd/simd.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#include "core/half.h"
#include "ops/cross_entropy.h"

// The bit after HWY_NEON's is NEON without AES, in the versions of Highway that tell them apart.
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_NEON | (HWY_NEON << 1) | HWY_EMU128 | HWY_SCALAR))
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/simd.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace pumice::cpu::HWY_NAMESPACE {
namespace {

// Each uses those before it.
#include "backends/cpu/simd/vector.inc"
//
#include "backends/cpu/simd/math.inc"
//
#include "backends/cpu/simd/map.inc"
#include "backends/cpu/simd/move.inc"
#include "backends/cpu/simd/multiply.inc"
#include "backends/cpu/simd/statistics.inc"
#include "backends/cpu/simd/taps.inc"
#include "backends/cpu/simd/winograd.inc"
//
#include "backends/cpu/simd/int8.inc"

/// `dot` chooses the instruction that multiplies four pairs of bytes and adds them up.
template <bool dot>
constexpr Simd table(const char* name) {
  return {.name = name,
          .lanes = lanes,
          .panel = panel,
          .multiply = multiply,
          .finish = finish,
          .ramp = ramp,
          .depthwise = depthwise,
          .slide = slide,
          .winograd_input = winograd_input,
          .winograd_output = winograd_output,
          .dot_rows = dot_rows,
          .mix_rows = mix_rows,
          .quantize = quantize < saturates<dot> ? saturation_limit - 1 : 255 >,
          .multiply_int8 = multiply_int8<dot>,
          .int8_pair_limit = saturates<dot> ? saturation_limit : 255,
          .request = request,
          .widen = widen,
          .narrow = narrow,
          .copy = copy,
          .transpose = transpose,
          .interpolate = interpolate,
          .unary = unary,
          .binary = binary,
          .fold = fold,
          .layer_norm = layer_norm,
          .layer_norm_backward = layer_norm_backward,
          .exp_sum = exp_sum,
          .softmax_columns = softmax_columns,
          .softmax_columns_backward = softmax_columns_backward,
          .scale_columns = scale_columns,
          .entropy_terms = entropy_terms,
          .entropy_columns = entropy_columns};
}

// Constants, so that choosing among them runs no instruction that the processor may lack.
#if HWY_TARGET == HWY_AVX3
constexpr Simd plain_table = table<false>("AVX-512"), dot_table = table<true>("AVX-512 VNNI");
#elif HWY_TARGET == HWY_AVX2
constexpr Simd plain_table = table<false>("AVX2"), dot_table = table<true>("AVX2 VNNI");
#elif PUMICE_NEON
constexpr Simd plain_table = table<false>("NEON");
[[maybe_unused]] constexpr Simd dot_table = table<true>("NEON dot product");
#else
constexpr Simd plain_table = table<false>("portable");
#endif

}  // namespace
}  // namespace pumice::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE

#include "backends/cpu/simd/features.h"

namespace pumice::cpu {

const std::vector<Simd>& supported_simd() {
  static const std::vector<Simd> tables = [] {
    std::vector<Simd> found;
    [[maybe_unused]] const auto add = [&](std::int64_t target, bool has_dot, Simd dot, Simd plain) {
      if ((hwy::SupportedTargets() & target) == 0) return;
      dot.converts_for_free = plain.converts_for_free = is_zen3_or_later();
      if (has_dot) found.push_back(dot);
      found.push_back(plain);
    };
#if HWY_TARGETS & HWY_AVX3
    add(HWY_AVX3, has_avx512_vnni(), N_AVX3::dot_table, N_AVX3::plain_table);
#endif
#if HWY_TARGETS & HWY_AVX2
    add(HWY_AVX2, has_avx_vnni(), N_AVX2::dot_table, N_AVX2::plain_table);
#endif
#if HWY_ARCH_ARM_A64 && (HWY_TARGETS & HWY_NEON)
    add(HWY_NEON, has_neon_dot_product(), N_NEON::dot_table, N_NEON::plain_table);
#endif
    // What the compiler's own flags allow runs anywhere that the library does.
    const Simd& baseline = HWY_NAMESPACE::plain_table;
    if (found.empty() || std::strcmp(found.back().name, baseline.name) != 0) found.push_back(baseline);
    return found;
  }();
  return tables;
}

}  // namespace pumice::cpu

#endif
