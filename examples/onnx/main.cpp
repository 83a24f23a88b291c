// pumice-onnx: runs, times or prints an ONNX model.

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <map>

#include <fmt/core.h>
#include <pumice/npy.h>
#include <pumice/onnx.h>
#include <pumice/pumice.h>

#include "common/device_flags.h"
#include "common/terminal.h"

namespace {

namespace pm = pumice;
namespace cli = pumice::cli;

constexpr const char* usage_examples = R"(Examples:
  pumice-onnx --input image=cat.npy --output-dir out resnet.onnx
  pumice-onnx --dim batch=8 --time 20 resnet.onnx
  pumice-onnx --from latent --input latent=z.npy --to audio --print voice.onnx)";

struct Flags {
  cli::DeviceFlags device;
  std::vector<std::string> models;
  std::vector<std::string> inputs;
  std::vector<std::string> dimensions;
  std::vector<std::string> from;
  std::vector<std::string> to;
  std::string output_dir;
  int timed_runs = 0;
  bool print = false;
};

void add_flags(cli::CommandLine& command_line, Flags& flags) {
  command_line.arguments("MODEL.onnx", flags.models, "The model");
  command_line.repeated("--input", "NAME=FILE.npy", flags.inputs,
                        "An input, which also sizes its named dimensions. One that decides a shape becomes a constant");
  command_line.repeated("--dim", "NAME=SIZE", flags.dimensions, "The size of a named dimension that no --input gives");
  command_line.option("--output-dir", "DIR", flags.output_dir, "Write output_0.npy, output_1.npy, ... there");
  command_line.repeated("--from", "NAME", flags.from, "Start at this tensor, which becomes an input");
  command_line.repeated("--to", "NAME", flags.to, "Stop at this tensor, which becomes an output");
  command_line.option("--time", "N", flags.timed_runs, 1, 1'000'000, "Print the median time of N runs");
  command_line.flag("--print", flags.print, "Print the compiled graph");
  cli::add_device_flags(command_line, flags.device);
}

/// NAME=VALUE, split at the first '='.
std::pair<std::string, std::string> split_assignment(const std::string& text, const char* form) {
  const std::size_t sign = text.find('=');
  if (sign == 0 || sign == std::string::npos || sign + 1 == text.size()) {
    throw cli::UsageError(fmt::format("expected {}, but got '{}'", form, text));
  }
  return {text.substr(0, sign), text.substr(sign + 1)};
}

using ElementTypes = std::map<std::string, std::string>;

pm::onnx::ImportOptions import_options(const Flags& flags, ElementTypes& stored_types) {
  pm::onnx::ImportOptions options{.from = flags.from, .to = flags.to};
  for (const std::string& text : flags.dimensions) {
    const auto [name, size] = split_assignment(text, "--dim NAME=SIZE");
    if (size.size() > 15 || size.find_first_not_of("0123456789") != std::string::npos) {
      throw cli::UsageError(fmt::format("--dim: '{}' is not a size", size));
    }
    options.dimensions[name] = std::stoll(size);
  }
  std::map<std::string, std::string> paths;
  for (const std::string& text : flags.inputs) {
    const auto [name, path] = split_assignment(text, "--input NAME=FILE.npy");
    paths[name] = path;
  }
  for (const auto& [name, path] : paths) options.examples.set(name, pm::load_npy(path, stored_types[name]));
  return options;
}

/// A u64 from 2^63 up is held as a negative i64, so the import cannot tell those two apart.
void check_signs(const pm::NamedTensors& given, const ElementTypes& stored_types, const ElementTypes& model_types) {
  for (const auto& [name, tensor] : given) {
    const auto wanted = model_types.find(name);
    if (wanted == model_types.end() || tensor.dtype() != pm::DType::i64) continue;
    const std::string& stored = stored_types.at(name);
    if ((stored == "u64") != (wanted->second == "u64") &&
        std::ranges::any_of(tensor.values<std::int64_t>(), [](std::int64_t x) { return x < 0; })) {
      throw pm::Error(pm::ErrorKind::invalid_argument,
                      fmt::format("input '{}' is {}, but it was given {}, and an entry is {}", name, wanted->second,
                                  stored, stored == "u64" ? "2^63 or more" : "negative"));
    }
  }
}

/// The tensors for the inputs that the graph still has. Zeros are good enough for a timing alone.
pm::NamedTensors graph_inputs(const pm::Graph& graph, const pm::NamedTensors& given, bool zeros_will_do) {
  pm::NamedTensors inputs;
  for (const auto& [name, value] : graph.inputs()) {
    if (given.contains(name)) {
      inputs.set(name, given.at(name).to(value.dtype()));
    } else if (zeros_will_do) {
      cli::note(fmt::format("input '{}' is not given; timing with zeros", cli::printable(name)));
      inputs.set(name, pm::Tensor(value.dtype(), value.shape()));
    } else {
      throw pm::Error(
          pm::ErrorKind::invalid_argument,
          fmt::format("input '{0}', {1}, is missing: add --input {0}=FILE.npy", name, to_string(value.type())));
    }
  }
  return inputs;
}

void report_outputs(const pm::Graph& graph, const pm::NamedTensors& outputs, const ElementTypes& types,
                    const std::filesystem::path& folder) {
  if (!folder.empty()) std::filesystem::create_directories(folder);
  int index = 0;
  for (const auto& [name, value] : graph.outputs()) {
    const std::string stem = fmt::format("output_{}", index++);
    if (!folder.empty()) pm::save_npy((folder / (stem + ".npy")).string(), outputs.at(name), types.at(name));
    fmt::print("{}: {} {}{}\n", stem, cli::printable(name), types.at(name), pm::to_string(value.shape()));
  }
}

/// With the inputs and outputs left on the device.
double median_milliseconds(pm::Session& session, int runs) {
  std::vector<double> times(runs);
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    session.submit();
    session.wait();
    time = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  return (times[(runs - 1) / 2] + times[runs / 2]) / 2;
}

void run_model(const Flags& flags) {
  ElementTypes stored_types;
  const pm::onnx::ImportOptions options = import_options(flags, stored_types);
  const pm::onnx::Model model(flags.models[0]);
  pm::onnx::ImportReport report;
  const pm::Graph graph = model.graph(options, report);
  check_signs(options.examples, stored_types, report.element_types);
  for (const std::string& notice : report.notices) cli::note(cli::printable(notice));
  const bool saves = !flags.output_dir.empty();
  const bool only_prints = flags.print && !saves && flags.timed_runs == 0 && !flags.device.profile;
  const pm::NamedTensors inputs =
      only_prints ? pm::NamedTensors() : graph_inputs(graph, options.examples, flags.timed_runs > 0 && !saves);

  const pm::Device device = cli::open_device(flags.device);
  cli::widening_on_overflow(flags.device, [&](pm::Precision precision) {
    const pm::Executable program =
        pm::compile(graph, pm::Parameters(device, model.weights()), {.precision = precision});
    if (flags.print) fmt::print("{}", cli::printable(program.graph().to_string(), true));
    if (only_prints) return;

    pm::Session session(program);
    report_outputs(graph, session.run(inputs), report.element_types, flags.output_dir);
    if (flags.timed_runs > 0) {
      fmt::print("median of {} runs: {:.3f} ms\n", flags.timed_runs, median_milliseconds(session, flags.timed_runs));
    }
  });
  cli::finish_profile(flags.device, device);
}

}  // namespace

int main(int argc, char** argv) {
  return cli::run_main("pumice-onnx", [&] {
    Flags flags;
    cli::CommandLine command_line("pumice-onnx", "Runs, times or prints an ONNX model.", usage_examples);
    add_flags(command_line, flags);
    if (!command_line.parse(argc, argv)) return 0;
    if (flags.device.list_devices) {
      cli::print_devices();
      return 0;
    }
    if (flags.models.size() != 1) throw cli::UsageError("expected one MODEL.onnx");
    run_model(flags);
    return 0;
  });
}
