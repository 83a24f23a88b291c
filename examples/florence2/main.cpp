// pumice-florence2: Florence-2 on images and folders. docs/cli.md describes it.

#include <chrono>
#include <cstdio>
#include <optional>

#include <fmt/core.h>

#include "common/progress.h"
#include "common/terminal.h"
#include "florence2/checkpoint.h"
#include "florence2/options.h"
#include "florence2/readable.h"

namespace pumice::cli {
namespace {

constexpr const char* program = "pumice-florence2";

/// Puts a job's results on standard output, and its errors, notices and progress on standard error.
class Printer {
 public:
  explicit Printer(const Options& options) : options_(options) {}

  void notify(const std::string& text) {
    if (bar_) bar_->clear();
    note(fmt::format("{}: {}", program, printable(text)));
  }

  void print(const florence2::ImageReport& image) {
    if (!image.error.empty()) notify(image.error);
    if (!options_.json && (options_.stores_results() || !image.error.empty())) return;
    const std::string text = options_.json ? image.json : readable_text(image, options_.job.task_label.has_value());
    if (bar_) bar_->clear();
    if (std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0) {
      throw Error(ErrorKind::invalid_file, "cannot write to standard output");
    }
  }

  void show(const florence2::JobProgress& progress) {
    const auto finished = static_cast<double>(progress.done + progress.failed);
    if (!bar_) bar_.emplace(unit(), finished + static_cast<double>(progress.remaining), finished);
    bar_->show(finished);
    if (progress.remaining == 0) bar_.reset();  // More requests may come.
  }

  const char* unit() const { return options_.job.request_file.empty() ? "images" : "requests"; }

 private:
  const Options& options_;
  std::optional<ProgressBar> bar_;
};

int run(Options options) {
  const auto start = std::chrono::steady_clock::now();
  Printer printer(options);
  options.job.on_notice = [&](const std::string& text) { printer.notify(text); };
  options.job.on_image = [&](const florence2::ImageReport& image) { printer.print(image); };
  bool was_accepted = false;
  options.job.on_progress = [&](const florence2::JobProgress& progress) {
    was_accepted = true;
    printer.show(progress);
  };

  std::optional<Device> device;
  std::optional<florence2::Model> model;
  if (options.model_options.precision == Precision::automatic) {
    options.job.on_overflow = [&](const OverflowError& error) -> const florence2::Model& {
      printer.notify(fmt::format("{}; going on in f32", error.what()));
      model.reset();
      options.model_options.precision = Precision::f32;
      return model.emplace(load_model(options.model, device.value(), options.model_options));
    };
  }
  florence2::JobProgress counts;
  try {
    counts = florence2::run_job(options.job, [&]() -> const florence2::Model& {
      was_accepted = true;
      device = open_device(options.device);
      return model.emplace(load_model(options.model, *device, options.model_options));
    });
  } catch (const Error& error) {
    if (!was_accepted && error.kind() == ErrorKind::invalid_argument) throw UsageError(error.what());
    throw;
  }
  if (device) finish_profile(options.device, *device);
  if (counts.done + counts.failed != 1 || counts.done_before > 0) {
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    note(fmt::format("{} done, {} failed, {} done before; {:.1f} s, {:.1f} {}/s", counts.done, counts.failed,
                     counts.done_before, seconds, static_cast<double>(counts.done) / seconds, printer.unit()));
  }
  return counts.failed == 0 ? 0 : 1;
}

}  // namespace
}  // namespace pumice::cli

int main(int argc, char** argv) {
  namespace cli = pumice::cli;
  return cli::run_main(cli::program, [&] {
    const std::optional<cli::Options> options = cli::parse_options(argc, argv);
    return options ? cli::run(*options) : 0;
  });
}
