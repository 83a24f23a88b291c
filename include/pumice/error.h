#pragma once

#include <stdexcept>
#include <string>

#include <pumice/export.h>

namespace pumice {

enum class ErrorKind {
  invalid_argument,  ///< A wrong shape, dtype, name or option.
  invalid_file,      ///< A file that is missing, unreadable or malformed.
  unsupported,       ///< Valid, but beyond this build or this device.
  out_of_memory,
  device,  ///< The driver failed, or the device was lost.
  network,
  cancelled,
  internal,  ///< A bug in Pumice.
};

/// What the library throws. The message names the cause.
class PUMICE_API Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

/// A value that f32 holds became infinite in f16. The same work succeeds with `Precision::f32`.
class PUMICE_API OverflowError : public Error {
 public:
  explicit OverflowError(const std::string& message) : Error(ErrorKind::unsupported, message) {}
};

}  // namespace pumice
