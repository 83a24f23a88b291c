#pragma once

// What the processor offers beyond what Highway tells apart.

#include <pumice/export.h>

#include <cstdint>
#include <string>

namespace pumice::cpu {

bool has_avx512_vnni();
PUMICE_API bool has_avx_vnni();
PUMICE_API bool has_neon_dot_product();
/// These convert f16 in pipelines that do not multiply.
bool is_zen3_or_later();

/// The size of one core's second-level cache, or a common size where the system does not say.
std::int64_t level2_cache_bytes();
/// "CPU" where the processor does not say.
std::string processor_name();

}  // namespace pumice::cpu
