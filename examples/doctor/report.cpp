#include "doctor/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include <pumice/text.h>

namespace pumice::doctor {
namespace {

/// The system's reason for not loading a library may hold a path, and so a user's name. No other message here does.
std::string without_paths(const std::string& message) {
  const std::string before_reason = "is not installed";
  const std::size_t at = message.find(before_reason + " (");
  return at == std::string::npos ? message : message.substr(0, at + before_reason.size());
}

std::string name_with_tier(const DeviceInfo& device) {
  return device.tier == Tier::automatic ? device.id : fmt::format("{}, tier {}", device.id, to_string(device.tier));
}

std::vector<TileSpeed> speeds_of_tier(const DeviceInfo& device) {
  std::vector<TileSpeed> speeds = device.tile_speeds;
  std::erase_if(speeds, [&](const TileSpeed& speed) { return !speed.tile.starts_with(to_string(device.tier)); });
  return speeds;
}

std::string text_of(const Finding& finding) {
  const DeviceInfo& device = finding.device;
  std::string text = name_with_tier(device);
  if (!device.description.empty()) text += ": " + printable(device.description);
  if (device.is_gpu) text += fmt::format(", {} MiB", device.memory_bytes >> 20);
  text += '\n';
  const auto add_line = [&](const char* label, const std::string& message) {
    if (!message.empty()) text += fmt::format("  {}{}\n", label, printable(without_paths(message)));
  };
  add_line("note: ", device.note);
  add_line("skipped: ", finding.skipped);
  add_line("FAILED: ", finding.failure);
  if (!finding.checks.empty()) {
    add_line("", fmt::format("{} of {} checks passed", std::ranges::count_if(finding.checks, &Check::passed),
                             finding.checks.size()));
  }
  for (const Check& check : finding.checks) {
    if (check.passed()) continue;
    const std::string sizes = fmt::format("an error of {:.2g}, where the limit is {:.2g}", check.error, check.limit);
    add_line("FAILED: ", fmt::format("{} in {}: {}", check.name, to_string(check.precision),
                                     check.failure.empty() ? sizes : check.failure));
  }
  for (const Timing& timing : finding.timings) {
    add_line("", fmt::format("{:<34}{:<5}{:10.3f} ms{:12.1f} {}", timing.name, to_string(timing.precision), timing.ms,
                             timing.rate, timing.unit));
  }
  for (const TileSpeed& speed : speeds_of_tier(device)) {
    add_line("tuned: ", fmt::format("{:<45}{:12.1f} GFLOP/s", speed.tile, speed.gflops));
  }
  return text;
}

std::string json_message(const std::string& message) {
  return message.empty() ? "null" : json_string(without_paths(message));
}

std::string json_members(const DeviceInfo& device) {
  return fmt::format(R"("id": {}, "tier": {}, "description": {}, "is_gpu": {}, "memory_bytes": {}, "note": {})",
                     json_string(device.id), json_message(device.tier == Tier::automatic ? "" : to_string(device.tier)),
                     json_string(device.description), device.is_gpu, device.memory_bytes, json_message(device.note));
}

template <class Item, class Members>
std::string json_objects(const std::vector<Item>& items, Members members) {
  std::string text;
  for (const Item& item : items) text += fmt::format("{}{{{}}}", text.empty() ? "" : ", ", members(item));
  return "[" + text + "]";
}

std::string json_of_check(const Check& check) {
  const bool has_error = check.failure.empty() && std::isfinite(check.error);
  return fmt::format(R"("name": {}, "precision": "{}", "passed": {}, "error": {}, "limit": {}, "failure": {})",
                     json_string(check.name), to_string(check.precision), check.passed(),
                     has_error ? fmt::format("{:.3g}", check.error) : "null", check.limit, json_message(check.failure));
}

std::string json_of_timing(const Timing& timing) {
  return fmt::format(R"("name": {}, "precision": "{}", "ms": {:.5g}, "rate": {:.5g}, "unit": "{}")",
                     json_string(timing.name), to_string(timing.precision), timing.ms, timing.rate, timing.unit);
}

std::string json_of_speed(const TileSpeed& speed) {
  return fmt::format(R"("tile": {}, "gflops": {:.5g})", json_string(speed.tile), speed.gflops);
}

std::string json_of_finding(const Finding& finding) {
  return fmt::format(R"({}, "passed": {}, "skipped": {}, "failure": {}, "checks": {}, "timings": {}, "tuned": {})",
                     json_members(finding.device), finding.passed(), json_message(finding.skipped),
                     json_message(finding.failure), json_objects(finding.checks, json_of_check),
                     json_objects(finding.timings, json_of_timing),
                     json_objects(speeds_of_tier(finding.device), json_of_speed));
}

}  // namespace

bool Finding::passed() const { return failure.empty() && std::ranges::all_of(checks, &Check::passed); }

bool Report::passed() const { return std::ranges::all_of(findings, &Finding::passed); }

std::string Report::text() const {
  std::string text =
      fmt::format("Pumice {} on {}\nauto opens {}\n", PUMICE_VERSION, PUMICE_SYSTEM, name_with_tier(automatic));
  if (!automatic.note.empty()) text += fmt::format("  note: {}\n", printable(without_paths(automatic.note)));
  for (const Finding& finding : findings) text += '\n' + text_of(finding);
  return text;
}

std::string Report::json() const {
  return fmt::format(R"({{"version": "{}", "system": "{}", "passed": {}, "auto": {{{}}}, "devices": {}}})",
                     PUMICE_VERSION, PUMICE_SYSTEM, passed(), json_members(automatic),
                     json_objects(findings, json_of_finding)) +
         '\n';
}

}  // namespace pumice::doctor
