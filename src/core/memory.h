#pragma once

#include <cstddef>
#include <memory>

#include <pumice/export.h>

namespace pumice {

/// Zeroed host memory on a 64-byte boundary. Untouched pages cost nothing. Throws `out_of_memory`.
PUMICE_API std::shared_ptr<std::byte> allocate_host(std::size_t bytes);

}  // namespace pumice
