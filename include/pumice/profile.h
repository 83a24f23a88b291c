#pragma once

#include <string>
#include <vector>

#include <pumice/export.h>

namespace pumice {

/// One launch of one kernel.
struct KernelTime {
  std::string graph;
  std::string kernel;  ///< What ran, with its sizes.
  double start_us = 0;
  double duration_us = 0;
  double bytes = 0;  ///< The least it must read and write.
  double flops = 0;
};

/// What ran between `Device::start_profile` and `stop_profile`, laid end to end.
struct PUMICE_API Profile {
  std::vector<KernelTime> kernels;

  /// Totals by kernel, slowest first: calls, time, bytes and FLOPs.
  std::string table() const;
  /// JSON for chrome://tracing or Perfetto.
  std::string chrome_trace() const;
};

}  // namespace pumice
