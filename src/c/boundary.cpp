#include "c/boundary.h"

#include <algorithm>
#include <cstring>
#include <new>

namespace pumice::c {
namespace {

thread_local std::string last_message;

pumice_status failure(pumice_status status, const char* message) noexcept {
  try {
    last_message = message;
  } catch (const std::bad_alloc&) {
    last_message = "out of memory";  // Short enough to need none.
  }
  return status;
}

pumice_status status_for(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::invalid_argument: return PUMICE_INVALID_ARGUMENT;
    case ErrorKind::invalid_file: return PUMICE_INVALID_FILE;
    case ErrorKind::unsupported: return PUMICE_UNSUPPORTED;
    case ErrorKind::out_of_memory: return PUMICE_OUT_OF_MEMORY;
    case ErrorKind::device: return PUMICE_DEVICE_FAILED;
    case ErrorKind::network: return PUMICE_NETWORK_FAILED;
    case ErrorKind::cancelled: return PUMICE_CANCELLED;
    case ErrorKind::internal: break;
  }
  return PUMICE_INTERNAL_ERROR;
}

}  // namespace

pumice_status status_of_exception() noexcept {
  try {
    throw;
  } catch (const OverflowError& error) {
    return failure(PUMICE_OVERFLOW, error.what());
  } catch (const Error& error) {
    return failure(status_for(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    return failure(PUMICE_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return failure(PUMICE_INTERNAL_ERROR, error.what());
  } catch (...) {
    return failure(PUMICE_INTERNAL_ERROR, "an unknown exception was thrown");
  }
}

void copy_options(const void* given, void* known, std::size_t known_size) {
  constexpr std::size_t largest_plausible = 1024;
  std::size_t size = 0;
  std::memcpy(&size, given, sizeof size);
  PUMICE_CHECK(size >= sizeof size && size <= largest_plausible && size % sizeof size == 0,
               "the size in a struct of options is {}, but must be its sizeof", size);
  const auto* bytes = static_cast<const unsigned char*>(given);
  const std::size_t shared = std::min(size, known_size);
  if (std::any_of(bytes + shared, bytes + size, [](unsigned char byte) { return byte != 0; })) {
    fail(ErrorKind::unsupported, "an option is set that version {} of Pumice does not have", PUMICE_VERSION);
  }
  std::memcpy(known, given, shared);
}

}  // namespace pumice::c

const char* pumice_last_error() { return pumice::c::last_message.c_str(); }
const char* pumice_version() { return PUMICE_VERSION; }
