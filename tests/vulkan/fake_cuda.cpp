// Stands in for NVIDIA's CUDA driver: it shows one GPU, whose UUID is sixteen bytes of 0x22.

#include <cstring>

#include <pumice/export.h>

namespace {
constexpr int not_initialized = 3, invalid_device = 101, only_handle = 7;
bool is_started = false;
}  // namespace

extern "C" {

PUMICE_API int cuInit(unsigned /*flags*/) {
  is_started = true;
  return 0;
}

PUMICE_API int cuDeviceGet(int* device, int ordinal) {
  if (!is_started) return not_initialized;
  *device = only_handle;
  return ordinal == 0 ? 0 : invalid_device;
}

PUMICE_API int cuDeviceGetUuid(void* uuid, int device) {
  std::memset(uuid, 0x22, 16);
  return device == only_handle ? 0 : invalid_device;
}
}
