// pumice-doctor: checks and times each device and tier, and writes a report to paste into a bug report.

#include <fmt/core.h>

#include <algorithm>

#include <pumice/error.h>

#include "common/device_flags.h"
#include "common/terminal.h"
#include "doctor/report.h"

namespace pumice::doctor {
namespace {

constexpr const char* doctor_examples = R"(Examples:
  pumice-doctor
  pumice-doctor --tune
  pumice-doctor --device vulkan:1 --tier khr --json

Without --device it takes the CPU and every GPU, or with no GPU a software driver.
The report names no user, machine or file.)";

/// Unchecked, so that every tier is there.
DeviceInfo info_of(const std::string& id) { return Device::open(id, {.self_check = false}).info(); }

/// `Device::list` leaves out what cannot run Pumice, and opening it says why.
std::vector<Finding> unusable_devices(const std::vector<DeviceInfo>& listed) {
  std::vector<Finding> found;
  for (int index = 0;; ++index) {
    const std::string id = fmt::format("vulkan:{}", index);
    if (std::ranges::count(listed, id, &DeviceInfo::id) > 0) continue;
    try {
      info_of(id);
      return found;
    } catch (const Error& error) {
      // Past the last device, the index is refused. With no driver, every index gives the same reason.
      if (error.kind() == ErrorKind::invalid_argument || (!found.empty() && found.back().skipped == error.what()))
        return found;
      found.push_back({.device = {.id = id}, .skipped = error.what()});
    }
  }
}

Finding examine(DeviceInfo info, Tier tier, const cli::DeviceFlags& flags) {
  info.tier = tier;
  cli::note(fmt::format("checking {}{}", info.id, tier == Tier::automatic ? "" : ", tier " + to_string(tier)));
  DeviceOptions options = cli::options_of(flags);
  options.tier = tier;
  Finding finding{info};
  try {
    // With no cache, the self-check runs again.
    Device::open(info.id,
                 {.tier = tier, .pipeline_cache = false, .relay = options.relay, .self_check = options.self_check});
    options.self_check = false;
    const Device device = Device::open(info.id, options);
    finding.device = device.info();
    if (flags.profile) device.start_profile();
    finding.checks = run_checks(device, flags.precision);
    cli::finish_profile(flags, device);
    if (finding.passed()) finding.timings = run_timings(device, flags.precision);
  } catch (const Error& error) {
    finding.failure = error.what();
  }
  return finding;
}

std::vector<Finding> examine_all(const cli::DeviceFlags& flags) {
  const bool is_named = flags.device != "auto";
  const Tier forced = flags.options.tier;
  const std::vector<DeviceInfo> devices = is_named ? std::vector{info_of(flags.device)} : Device::list();
  std::vector<Finding> findings;
  if (!is_named) findings = unusable_devices(devices);
  const bool has_gpu = std::ranges::any_of(devices, &DeviceInfo::is_gpu);
  for (DeviceInfo info : devices) {
    const bool has_tier = forced == Tier::automatic || std::ranges::count(info.tiers, forced) > 0;
    if (!is_named && (info.id == "reference" || !has_tier)) continue;
    if (!is_named && has_gpu && !info.is_gpu && !info.tiers.empty()) {
      info.tier = Tier::automatic;
      findings.push_back({.device = info, .skipped = "a software driver; name it with --device"});
      continue;
    }
    for (const Tier tier : forced != Tier::automatic || info.tiers.empty() ? std::vector{forced} : info.tiers)
      findings.push_back(examine(info, tier, flags));
  }
  if (std::ranges::all_of(findings, [](const Finding& finding) { return !finding.skipped.empty(); }))
    throw Error(ErrorKind::unsupported, fmt::format("no device has the {} tier", to_string(forced)));
  return findings;
}

int diagnose(int argc, char** argv) {
  cli::CommandLine command_line("pumice-doctor", "Checks and times each device, for a bug report.", doctor_examples);
  bool json = false;
  command_line.flag("--json", json, "Print the report as one JSON object");
  cli::DeviceFlags flags;
  command_line.flag("--tune", flags.options.tune, "Time each Vulkan tier's matmul tiles; later runs use the winners");
  cli::add_device_flags(command_line, flags);
  if (!command_line.parse(argc, argv)) return 0;
  if (flags.list_devices) {
    cli::print_devices();
    return 0;
  }
  Report report{.findings = examine_all(flags)};
  report.automatic = Device::open("auto", {.self_check = !flags.no_self_check}).info();
  fmt::print("{}", json ? report.json() : report.text());
  return report.passed() ? 0 : 1;
}

}  // namespace
}  // namespace pumice::doctor

int main(int argc, char** argv) {
  return pumice::cli::run_main("pumice-doctor", [&] { return pumice::doctor::diagnose(argc, argv); });
}
