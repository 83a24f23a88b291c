#pragma once

// What the doctor found. It names the hardware and its driver, and no user, machine or file.

#include <string>
#include <vector>

#include <pumice/device.h>

namespace pumice::doctor {

struct Check {
  std::string name;
  Precision precision;
  double error = 0;  ///< The largest |actual - expected| / (|expected| + the root mean square of expected).
  double limit = 0;
  std::string failure = {};  ///< What was thrown instead of an answer.

  bool passed() const { return failure.empty() && error <= limit; }
};

struct Timing {
  std::string name;
  Precision precision;
  double ms;
  double rate;
  const char* unit;
};

/// One tier of one device.
struct Finding {
  DeviceInfo device;
  std::string skipped = {};  ///< Why nothing ran, where that is no fault.
  std::string failure = {};  ///< Why it did not open, or did not finish.
  std::vector<Check> checks = {};
  std::vector<Timing> timings = {};

  bool passed() const;
};

struct Report {
  DeviceInfo automatic;  ///< What `auto` opens.
  std::vector<Finding> findings;

  bool passed() const;
  std::string text() const;
  std::string json() const;
};

/// Compares each kind of kernel with the reference backend. `automatic` checks every precision.
std::vector<Check> run_checks(const Device& device, Precision precision);
std::vector<Timing> run_timings(const Device& device, Precision precision);

}  // namespace pumice::doctor
