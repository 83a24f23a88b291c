#include "core/memory.h"

#include <cstdlib>

#include "core/check.h"

namespace pumice {

std::shared_ptr<std::byte> allocate_host(std::size_t bytes) {
  constexpr std::size_t alignment = 64;
  // calloc, unlike the aligned allocators, hands out fresh pages without writing to them.
  std::size_t space = bytes + alignment;
  void* block = space > bytes ? std::calloc(space, 1) : nullptr;
  if (block == nullptr) fail(ErrorKind::out_of_memory, "out of host memory: cannot allocate {} bytes", bytes);
  const std::shared_ptr<void> owner(block, [](void* pointer) { std::free(pointer); });
  return {owner, static_cast<std::byte*>(std::align(alignment, bytes, block, space))};
}

}  // namespace pumice
