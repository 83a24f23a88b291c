#include "backends/cpu/simd/features.h"

#include <unistd.h>

#include <array>
#include <cstring>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace pumice::cpu {
namespace {

/// eax, ebx, ecx and edx; zeros where there is no such leaf.
std::array<unsigned, 4> cpuid_leaf([[maybe_unused]] unsigned leaf, [[maybe_unused]] unsigned subleaf = 0) {
  std::array<unsigned, 4> registers = {};
#if defined(__x86_64__)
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
#elif defined(__aarch64__) && defined(__linux__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
}

bool is_zen3_or_later() {
  constexpr unsigned amd = 0x68747541, zen3_family = 0x19;  // "Auth" of "AuthenticAMD"
  const unsigned version = cpuid_leaf(1)[0];
  return cpuid_leaf(0)[1] == amd && (version >> 8 & 0xFU) + (version >> 20 & 0xFFU) >= zen3_family;
}

std::int64_t level2_cache_bytes() {
#ifdef _SC_LEVEL2_CACHE_SIZE
  if (const std::int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0) return bytes;
#endif
  return 512 << 10;
}

std::string processor_name() {
  std::array<char, 49> brand = {};
  for (unsigned part = 0; part < 3; ++part) std::memcpy(&brand[16 * part], cpuid_leaf(0x80000002 + part).data(), 16);
  const std::string name = brand.data();
  const std::size_t first = name.find_first_not_of(' ');
  return first == std::string::npos ? "CPU" : name.substr(first, name.find_last_not_of(' ') + 1 - first);
}

}  // namespace pumice::cpu
