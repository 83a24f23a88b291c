// pumice-finetune: trains a LoRA adapter for Florence-2. docs/finetuning.md describes it.

#include <pumice/florence2_finetune.h>

#include <cstdio>
#include <utility>

#include <fmt/core.h>

#include "common/device_flags.h"
#include "common/numbers.h"
#include "common/progress.h"
#include "common/terminal.h"
#include "florence2/checkpoint.h"

namespace pumice::cli {
namespace {

constexpr const char* program = "pumice-finetune";
constexpr const char* usage_examples = R"(Examples:
  pumice-finetune --data cards --output cards-lora
  pumice-florence2 --lora cards-lora --task detect photo.jpg

  pumice-finetune --data photos --prompt '<DETAILED_CAPTION>' --targets all --batch 2 --accumulate 4 --output style

Run the same command again to go on with a run that was stopped.)";

struct FinetuneFlags {
  std::string model = florence2::default_model;
  florence2::FinetuneOptions options;
  bool json = false;
  DeviceFlags device;
};

void add_finetune_flags(CommandLine& line, FinetuneFlags& flags) {
  using Text = const std::string&;
  florence2::FinetuneOptions& options = flags.options;
  const auto into = [](double& target) { return [&](Text text) { target = parse_number<double>(text, "a number"); }; };
  const auto take_size = [&](Text text) {
    const auto [width, height] = parse_numbers<int, 2>(text, 'x', "WxH, such as 768x768");
    options.image_size = {width, height};
  };
  const auto take_seed = [&](Text text) { options.seed = parse_number<std::uint32_t>(text, "0 to 4294967295"); };

  line.section("Model and data");
  line.option("--model", "DIR|ID[@REV]", flags.model, "A checkpoint folder or a hub name; default " + flags.model);
  line.option("--tokenizer", "DIR|ID", options.tokenizer, "The tokenizer of a checkpoint that ships none");
  line.option("--size", "WxH", take_size, "The model's input size; default the checkpoint's");
  line.option("--data", "DIR", options.data, "Has train/ and perhaps valid/, or is the training folder itself");
  line.option("--prompt", "TEXT", options.prompt, "For examples that have none; default <CAPTION>, or <OD> for COCO");
  line.option("--output", "DIR", options.output, "Gets the adapter, loss.svg and the state to go on from");
  line.flag("--json", flags.json, "Print a JSON object for each step, not a line for each epoch");
  line.section("Adapter");
  line.option("--targets", "text|all|LIST", options.targets, "The linear layers to adapt; default text");
  line.option("--rank", "N", options.rank, 1, 1024, "Default 8");
  line.option("--alpha", "X", into(options.alpha), "The adapter is scaled by alpha / rank; default 8");
  line.flag("--rslora", options.rslora, "Scale it by alpha / sqrt(rank) instead");
  line.section("Training");
  line.option("--batch", "N", options.batch, 1, 1024, "Examples at once; default 4");
  line.option("--accumulate", "N", options.accumulate, 1, 1024, "Batches in a step; default 1");
  line.option("--epochs", "N", options.epochs, 1, 1'000'000, "Default 10");
  line.option("--learning-rate", "X", into(options.learning_rate), "At the first step, falling to 0; default 1e-4");
  line.option("--seed", "N", take_seed, "For the adapter's start and the order of examples; default 0");
  add_device_flags(line, flags.device);
}

/// Puts the losses on standard output, and the progress on standard error.
class StepPrinter {
 public:
  StepPrinter(bool json, int epochs) : json_(json), epochs_(epochs) {}

  void print(const florence2::FinetuneStep& step) {
    if (!bar_) bar_.emplace("steps", static_cast<double>(step.steps), static_cast<double>(step.step));
    total_ += step.loss;
    ++count_;
    const double mean = total_ / count_;
    const bool ends_epoch = step.step % (step.steps / epochs_) == 0;
    if (json_) {
      const std::string valid =
          step.validation_loss ? fmt::format(R"(, "validation_loss": {:.7g})", *step.validation_loss) : "";
      write(fmt::format(R"({{"step": {}, "steps": {}, "epoch": {}, "loss": {:.7g}{}}})", step.step, step.steps,
                        step.epoch, step.loss, valid));
    } else if (ends_epoch) {
      const std::string valid =
          step.validation_loss ? fmt::format(", validation loss {:.4f}", *step.validation_loss) : "";
      write(fmt::format("epoch {}/{}: loss {:.4f}{}", step.epoch, epochs_, mean, valid));
    }
    bar_->show(static_cast<double>(step.step), fmt::format("loss {:.3f}", mean));
    if (ends_epoch) total_ = count_ = 0;
  }

 private:
  void write(const std::string& line) {
    if (bar_) bar_->clear();
    if (std::puts(line.c_str()) < 0 || std::fflush(stdout) != 0) {
      throw Error(ErrorKind::invalid_file, "cannot write to standard output");
    }
  }

  bool json_;
  int epochs_;
  double total_ = 0, count_ = 0;  ///< Of this epoch's steps.
  std::optional<ProgressBar> bar_;
};

int run_finetune(int argc, char** argv) {
  FinetuneFlags flags;
  CommandLine line(program, "Trains a LoRA adapter for Florence-2 on your own images.", usage_examples);
  add_finetune_flags(line, flags);
  if (!line.parse(argc, argv)) return 0;
  if (flags.device.list_devices) {
    print_devices();
    return 0;
  }
  florence2::FinetuneOptions& options = flags.options;
  if (options.data.empty() || options.output.empty()) throw UsageError("--data and --output are needed");

  const Device device = open_device(flags.device);
  const std::string model = locate_with_progress(flags.model, florence2::locate);
  if (!options.tokenizer.empty())
    options.tokenizer = locate_with_progress(options.tokenizer, florence2::locate_tokenizer);
  options.on_notice = [](const std::string& text) { note(printable(text)); };
  try {
    widening_on_overflow(flags.device, [&](Precision precision) {
      StepPrinter printer(flags.json, options.epochs);
      options.on_step = [&](const florence2::FinetuneStep& step) { printer.print(step); };
      options.precision = precision;
      florence2::finetune(model, device, options);
    });
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::invalid_argument) throw UsageError(error.what());
    throw;
  }
  finish_profile(flags.device, device);
  note(fmt::format("{}: has the adapter, for --lora, and its curve in loss.svg", printable(options.output)));
  return 0;
}

}  // namespace
}  // namespace pumice::cli

int main(int argc, char** argv) {
  return pumice::cli::run_main(pumice::cli::program, [&] { return pumice::cli::run_finetune(argc, argv); });
}
