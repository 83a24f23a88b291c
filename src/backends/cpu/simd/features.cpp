#include "backends/cpu/simd/features.h"

#include <array>
#include <cstring>

#if defined(_MSC_VER) && defined(_M_X64)
#include <intrin.h>
#elif defined(__x86_64__)
#include <cpuid.h>
#endif

#include "core/platform/system.h"

namespace pumice::cpu {
namespace {

/// eax, ebx, ecx and edx; zeros where there is no such leaf.
std::array<unsigned, 4> cpuid_leaf([[maybe_unused]] unsigned leaf, [[maybe_unused]] unsigned subleaf = 0) {
  std::array<unsigned, 4> registers = {};
#if defined(_MSC_VER) && defined(_M_X64)
  int values[4];
  __cpuid(values, static_cast<int>(leaf & 0x80000000U));
  if (leaf > static_cast<unsigned>(values[0])) return registers;
  __cpuidex(values, static_cast<int>(leaf), static_cast<int>(subleaf));
  std::memcpy(registers.data(), values, sizeof values);
#elif defined(__x86_64__)
  __get_cpuid_count(leaf, subleaf, &registers[0], &registers[1], &registers[2], &registers[3]);
#endif
  return registers;
}

}  // namespace

bool has_avx512_vnni() { return (cpuid_leaf(7)[2] >> 11 & 1U) != 0; }

bool has_avx_vnni() { return cpuid_leaf(7)[0] >= 1 && (cpuid_leaf(7, 1)[0] >> 4 & 1U) != 0; }

bool has_neon_dot_product() {
#if defined(__ARM_FEATURE_DOTPROD)
  return true;
#else
  return platform::has_neon_dot_product();
#endif
}

bool is_zen3_or_later() {
  constexpr unsigned amd = 0x68747541, zen3_family = 0x19;  // "Auth" of "AuthenticAMD"
  const unsigned version = cpuid_leaf(1)[0];
  return cpuid_leaf(0)[1] == amd && (version >> 8 & 0xFU) + (version >> 20 & 0xFFU) >= zen3_family;
}

std::int64_t level2_cache_bytes() {
  const auto bytes = static_cast<std::int64_t>(platform::level2_cache_bytes());
  return bytes > 0 ? bytes : 512 << 10;
}

std::string processor_name() {
  std::array<char, 49> brand = {};
  for (unsigned part = 0; part < 3; ++part) std::memcpy(&brand[16 * part], cpuid_leaf(0x80000002 + part).data(), 16);
  const std::string name = brand.data();
  const std::size_t first = name.find_first_not_of(' ');
  return first == std::string::npos ? "CPU" : name.substr(first, name.find_last_not_of(' ') + 1 - first);
}

}  // namespace pumice::cpu
