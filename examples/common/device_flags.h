#pragma once

#include <string>

#include <pumice/device.h>

#include "common/command_line.h"

namespace pumice::cli {

/// The flags that every binary takes.
struct DeviceFlags {
  std::string device = "auto";
  DeviceOptions options;
  Precision precision = Precision::automatic;
  bool no_relay = false;
  bool no_self_check = false;
  bool list_devices = false;
  bool profile = false;
  std::string trace_path;
};

void add_device_flags(CommandLine& command_line, DeviceFlags& flags);

/// What --list-devices prints.
void print_devices();

DeviceOptions options_of(const DeviceFlags& flags);

/// Opens the device and says on standard error which it is. With --profile, timing starts here.
Device open_device(const DeviceFlags& flags);

/// Says if a graph ran in a lower tier than the device's. With --profile, prints the table and writes the trace.
void finish_profile(const DeviceFlags& flags, const Device& device);

/// Calls `work` with the flags' precision. If that is `auto` and f16 overflows, says so and calls it again with f32.
void widening_on_overflow(const DeviceFlags& flags, const std::function<void(Precision)>& work);

}  // namespace pumice::cli
