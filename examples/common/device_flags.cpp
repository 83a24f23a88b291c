#include "common/device_flags.h"

#include <cstdio>
#include <fstream>
#include <initializer_list>

#include <fmt/core.h>
#include <pumice/backend.h>
#include <pumice/error.h>

#include "common/terminal.h"

namespace pumice::cli {
namespace {

template <class Choices>
std::string choice_names(const Choices& choices) {
  std::string names;
  for (const auto choice : choices) names += (names.empty() ? "" : ", ") + to_string(choice);
  return names;
}

template <class Choice>
Choice parse_choice(const std::string& word, std::initializer_list<Choice> choices) {
  for (const Choice choice : choices) {
    if (to_string(choice) == word) return choice;
  }
  throw UsageError("expected one of " + choice_names(choices));
}

bool is_device_id(const std::string& id) {
  if (id == "auto" || id == "cpu" || id == "vulkan" || id == "reference") return true;
  const std::string prefix = "vulkan:";
  return id.starts_with(prefix) && id.size() > prefix.size() &&
         id.find_first_not_of("0123456789", prefix.size()) == std::string::npos;
}

}  // namespace

void add_device_flags(CommandLine& command_line, DeviceFlags& flags) {
  const auto take_device = [&flags](const std::string& id) {
    if (!is_device_id(id)) throw UsageError("expected auto, cpu, vulkan, vulkan:N or reference");
    flags.device = id;
  };
  const auto take_tier = [&flags](const std::string& word) {
    flags.options.tier = parse_choice(word, {Tier::automatic, Tier::portable, Tier::khr, Tier::nv});
  };
  const auto take_precision = [&flags](const std::string& word) {
    flags.precision = parse_choice(word, {Precision::automatic, Precision::f32, Precision::f16, Precision::int8});
  };
  const auto take_profile = [&flags](const std::string& path) {
    flags.profile = true;
    flags.trace_path = path;
  };
  command_line.section("Device");
  command_line.option("--device", "ID", take_device, "auto (the default), cpu, vulkan, vulkan:N or reference");
  command_line.flag("--list-devices", flags.list_devices, "List the devices and their tiers");
  command_line.option("--tier", "NAME", take_tier, "Force a Vulkan matrix tier: auto, portable, khr or nv");
  command_line.flag("--no-relay", flags.no_relay, "Never start a Vulkan kernel while the one it needs still runs");
  command_line.flag("--no-self-check", flags.no_self_check, "Open a Vulkan device without checking known answers");
  command_line.option("--precision", "NAME", take_precision, "auto (f16 on a GPU that has it), f32, f16 or int8");
  command_line.option("--threads", "N", flags.options.threads, 0, 4096, "CPU threads; the default is all allowed");
  command_line.optional_value("--profile", take_profile, "Time each kernel; --profile=FILE also writes a trace");
}

void print_devices() {
  for (const DeviceInfo& info : Device::list()) {
    const std::string tiers = info.tiers.empty() ? "" : "; tiers: " + choice_names(info.tiers);
    fmt::print("{:<10} {}{}\n", info.id, printable(info.description), tiers);
  }
}

DeviceOptions options_of(const DeviceFlags& flags) {
  DeviceOptions options = flags.options;
  options.relay = !flags.no_relay;
  options.self_check = !flags.no_self_check;
  return options;
}

Device open_device(const DeviceFlags& flags) {
  Device device = Device::open(flags.device, options_of(flags));
  const DeviceInfo& info = device.info();
  const Precision precision = flags.precision == Precision::automatic ? info.precision : flags.precision;
  const std::string tier = info.tiers.empty() ? "" : ", tier " + to_string(info.tier);
  note(fmt::format("device: {} ({}), {}{}", info.id, printable(info.description), to_string(precision), tier));
  if (!info.note.empty()) note(printable(info.note, true));
  if (flags.profile) device.start_profile();
  return device;
}

void finish_profile(const DeviceFlags& flags, const Device& device) {
  const std::string latest = device.backend().info().note;
  if (latest.size() > device.info().note.size()) note(printable(latest, true));
  if (!flags.profile) return;
  const Profile profile = device.stop_profile();
  write_error_stream(profile.table());
  if (flags.trace_path.empty()) return;
  std::ofstream trace(flags.trace_path);
  trace << profile.chrome_trace() << std::flush;
  if (!trace) throw Error(ErrorKind::invalid_file, fmt::format("{}: cannot write the trace", flags.trace_path));
}

void widening_on_overflow(const DeviceFlags& flags, const std::function<void(Precision)>& work) {
  try {
    work(flags.precision);
  } catch (const OverflowError& error) {
    if (flags.precision != Precision::automatic) throw;
    note(printable(error.what()) + "; running again in f32");
    work(Precision::f32);
  }
}

}  // namespace pumice::cli
