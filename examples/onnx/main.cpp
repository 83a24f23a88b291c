// pumice-onnx: runs, times or prints an ONNX model.

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>

#include <fmt/core.h>
#include <pumice/npy.h>
#include <pumice/onnx.h>
#include <pumice/pumice.h>

#include "common/device_flags.h"
#include "common/terminal.h"
#include "model_file.h"

namespace {

namespace pm = pumice;
namespace cli = pumice::cli;

constexpr const char* usage_examples = R"(Examples:
  pumice-onnx --input image=cat.npy --output-dir out resnet.onnx
  pumice-onnx --list Xenova/all-MiniLM-L6-v2/onnx/model.onnx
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
  int seed = 0;
  bool print = false;
  bool list = false;
  bool list_tensors = false;
};

void add_flags(cli::CommandLine& command_line, Flags& flags) {
  command_line.arguments("MODEL.onnx", flags.models, "A file, or one on the hub: OWNER/NAME/PATH.onnx[@REVISION]");
  command_line.repeated("--input", "NAME=FILE.npy", flags.inputs,
                        "An input, which also sizes its named dimensions. One that decides a shape becomes a constant");
  command_line.repeated("--dim", "NAME=SIZE", flags.dimensions, "The size of a named dimension that no --input gives");
  command_line.option("--output-dir", "DIR", flags.output_dir, "Write output_0.npy, output_1.npy, ... there");
  command_line.repeated("--from", "NAME", flags.from, "Start at this tensor, which becomes an input");
  command_line.repeated("--to", "NAME", flags.to, "Stop at this tensor, which becomes an output");
  command_line.option("--time", "N", flags.timed_runs, 1, 1'000'000, "Print the median time of N runs");
  command_line.flag("--print", flags.print, "Print the compiled graph");
  command_line.flag("--list", flags.list, "Print the inputs and outputs, and run nothing");
  command_line.flag("--list-tensors", flags.list_tensors, "Print the names that --from and --to take, and run nothing");
  command_line.option("--seed", "N", flags.seed, 0, 2'147'483'647, "For a model that draws random numbers");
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

/// Adds the inputs that are not given. Zeros are good enough for a timing alone.
void add_missing_inputs(const pm::Graph& graph, pm::NamedTensors& inputs, bool zeros_will_do) {
  for (const auto& [name, value] : graph.inputs()) {
    if (inputs.contains(name)) continue;
    if (!zeros_will_do) {
      throw pm::Error(
          pm::ErrorKind::invalid_argument,
          fmt::format("input '{0}', {1}, is missing: add --input {0}=FILE.npy", name, to_string(value.type())));
    }
    cli::note(fmt::format("input '{}' is not given; timing with zeros", cli::printable(name)));
    inputs.set(name, pm::Tensor(value.dtype(), value.shape()));
  }
}

void report_outputs(const pm::NamedTensors& outputs, const ElementTypes& types, const std::filesystem::path& folder) {
  if (!folder.empty()) std::filesystem::create_directories(folder);
  int index = 0;
  for (const auto& [name, tensor] : outputs) {
    const std::string stem = fmt::format("output_{}", index++);
    if (!folder.empty()) pm::save_npy((folder / (stem + ".npy")).string(), tensor, types.at(name));
    fmt::print("{}: {} {}{}\n", stem, cli::printable(name), types.at(name), pm::to_string(tensor.shape()));
  }
}

double median_milliseconds(int runs, const std::function<void()>& run) {
  std::vector<double> times(runs);
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    run();
    time = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  return (times[(runs - 1) / 2] + times[runs / 2]) / 2;
}

/// With the inputs and outputs left on the device, which takes a model that is one graph.
std::optional<double> time_on_device(const pm::onnx::Session& whole, const pm::NamedTensors& inputs, int runs) {
  const std::vector<pm::Executable> stages = whole.report().stages;
  const auto is_given = [&](const pm::NamedValue& input) { return inputs.contains(input.name); };
  if (stages.size() > 1 || !std::ranges::all_of(stages[0].graph().inputs(), is_given)) return std::nullopt;
  pm::Session session(stages[0]);
  for (const auto& [name, value] : stages[0].graph().inputs())
    session.tensor(name).write(inputs.at(name).to(value.dtype()));
  session.run();
  return median_milliseconds(runs, [&] {
    session.submit();
    session.wait();
  });
}

void print_times(pm::onnx::Session& session, const pm::NamedTensors& inputs, int runs) {
  const std::optional<double> on_device = time_on_device(session, inputs, runs);
  const double host_to_host = median_milliseconds(runs, [&] { session.run(inputs); });
  fmt::print("median of {} runs: {:.3f} ms\n", runs, on_device.value_or(host_to_host));
  fmt::print("from host to host: {:.3f} ms\n", host_to_host);
}

void print_declarations(const char* kind, const std::vector<pm::onnx::TensorInfo>& tensors) {
  for (const pm::onnx::TensorInfo& tensor : tensors) {
    std::string type = tensor.element_type;
    if (tensor.shape) {
      std::string sizes;
      for (const auto& [size, name] : *tensor.shape) {
        sizes += (sizes.empty() ? "" : ", ") + (size >= 0 ? std::to_string(size) : name.empty() ? "?" : name);
      }
      type += "[" + sizes + "]";
    }
    fmt::print("{}: {}\n", kind, cli::printable(type.empty() ? tensor.name : tensor.name + " " + type));
  }
}

void print_notices(const pm::onnx::ImportReport& report) {
  for (const std::string& notice : report.notices) cli::note(cli::printable(notice));
}

void run_model(const Flags& flags) {
  ElementTypes stored_types;
  const pm::onnx::ImportOptions options = import_options(flags, stored_types);
  const pm::onnx::Model model(cli::model_file(flags.models[0]));
  if (flags.list_tensors) {
    for (const std::string& name : model.tensor_names()) fmt::print("{}\n", cli::printable(name));
    if (!flags.list) return;
  }
  pm::onnx::SessionOptions session_options{
      .seed = static_cast<std::uint64_t>(flags.seed), .from = flags.from, .to = flags.to};
  // It compiles nothing, and finds unsupported ops before a GPU is opened.
  const pm::onnx::Session declared(model, pm::Device::open("reference"), session_options);
  if (flags.list) {
    print_declarations("input", declared.inputs());
    print_declarations("output", declared.outputs());
    return;
  }

  const bool saves = !flags.output_dir.empty();
  const bool only_prints = flags.print && !saves && flags.timed_runs == 0 && !flags.device.profile;
  pm::NamedTensors inputs = options.examples;
  const auto is_given = [&](const pm::onnx::TensorInfo& input) { return inputs.contains(input.name); };
  if (!options.dimensions.empty() || !std::ranges::all_of(declared.inputs(), is_given)) {
    pm::onnx::ImportReport report;
    const pm::Graph graph = model.graph(options, report);
    if (only_prints) {
      print_notices(report);
      const pm::Parameters weights(cli::open_device(flags.device), model.weights());
      fmt::print(
          "{}",
          cli::printable(pm::compile(graph, weights, {.precision = flags.device.precision}).graph().to_string(), true));
      return;
    }
    add_missing_inputs(graph, inputs, flags.timed_runs > 0 && !saves);
  }

  const pm::Device device = cli::open_device(flags.device);
  cli::widening_on_overflow(flags.device, [&](pm::Precision precision) {
    session_options.precision = precision;
    pm::onnx::Session session(model, device, session_options);
    const pm::NamedTensors outputs = session.run(inputs);
    const pm::onnx::SessionReport report = session.report();
    check_signs(options.examples, stored_types, report.import.element_types);
    print_notices(report.import);
    for (const pm::Executable& stage : report.stages) {
      if (flags.print) fmt::print("{}", cli::printable(stage.graph().to_string(), true));
    }
    if (only_prints) return;
    report_outputs(outputs, report.import.element_types, flags.output_dir);
    if (flags.timed_runs > 0) print_times(session, inputs, flags.timed_runs);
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
