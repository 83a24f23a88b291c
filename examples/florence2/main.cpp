// pumice-florence2: Florence-2 on images and folders. docs/cli.md describes it.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <optional>

#include "common/terminal.h"
#include "core/check.h"
#include "florence2/checkpoint.h"
#include "florence2/format.h"
#include "florence2/journal.h"
#include "florence2/pipeline.h"
#include "florence2/progress.h"
#include "florence2/resume.h"

namespace pumice::cli {
namespace {

constexpr const char* program = "pumice-florence2";

void notify(const std::string& text) { note(fmt::format("{}: {}", program, printable(text))); }

/// Sends each finished job to the journal and the terminal.
class Reporter {
 public:
  Reporter(const Options& options, Journal* journal, std::size_t total)
      : options_(options), journal_(journal), bar_("images", static_cast<double>(total)) {
    bar_.show(0);
  }

  void report(const Job& job) {
    if (journal_ != nullptr) journal_->append(job);
    if (!job.notice.empty()) {
      bar_.clear();
      notify(job.path + ": " + job.notice);
    }
    if (job.failed()) {
      bar_.clear();
      notify(job.error);
      ++failed_;
    } else if (!job.sidecar.empty()) {
      note_cut_answers(job);
    }
    if (const std::string text = printed_text(job); !text.empty()) {
      bar_.clear();
      if (std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0) {
        fail(ErrorKind::invalid_file, "cannot write to standard output");
      }
    }
    bar_.show(static_cast<double>(++reported_));
  }

  std::size_t failed() const { return failed_; }

 private:
  /// A sidecar holds the text alone, so it cannot say so itself.
  void note_cut_answers(const Job& job) {
    for (const Answer& answer : job.answers) {
      if (!answer.result.truncated) continue;
      bar_.clear();
      notify(fmt::format("{}: the {} was cut off at the token limit", job.sidecar, answer.question->name));
    }
  }

  std::string printed_text(const Job& job) const {
    if (!options_.json) return job.failed() || options_.sidecar || journal_ != nullptr ? "" : readable_text(job);
    if (job.failed()) return json_error_line(job);
    std::string lines;
    for (const Answer& answer : job.answers) lines += json_line(job, answer);
    return lines;
  }

  const Options& options_;
  Journal* journal_;
  ProgressBar bar_;
  std::size_t reported_ = 0;
  std::size_t failed_ = 0;
};

/// Returns how many failed.
std::size_t do_jobs(const Options& options, Journal* journal, std::vector<Job> jobs) {
  // With nothing to look at, there is no reason to download or load a model.
  if (std::all_of(jobs.begin(), jobs.end(), [](const Job& job) { return job.failed(); })) {
    Reporter reporter(options, journal, jobs.size());
    for (const Job& job : jobs) reporter.report(job);
    return reporter.failed();
  }
  const Device device = open_device(options.device);
  const florence2::Model model = load_model(options.model, device, options.model_options);
  std::size_t failed = 0;
  {
    Reporter reporter(options, journal, jobs.size());
    run_jobs(model, options, std::move(jobs), [&](const Job& job) { reporter.report(job); });
    failed = reporter.failed();
  }
  finish_profile(options.device, device);
  return failed;
}

int run(const Options& options) {
  const auto start = std::chrono::steady_clock::now();
  const auto [inputs, passed_over] = list_inputs(options);
  if (!passed_over.empty()) notify(passed_over);
  const auto journal = options.output.empty() ? nullptr : std::make_unique<Journal>(options);
  if (!options.draw_folder.empty()) platform::make_parent_folders(options.draw_folder + "/");
  auto [jobs, namesakes] = remaining_work(inputs, options, journal.get());
  if (namesakes > 0) {
    notify(fmt::format("{} describes other files under the names of {} image(s), which get lines of their own{}",
                       options.output, namesakes,
                       options.sidecar && !options.overwrite ? "; their sidecars are kept without --overwrite" : ""));
  }
  const std::size_t attempted = jobs.size();
  const std::size_t failed = do_jobs(options, journal.get(), std::move(jobs));
  if (inputs.size() != 1 || attempted == 0) {
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    note(fmt::format("{} done, {} failed, {} done before; {:.1f} s, {:.1f} images/s", attempted - failed, failed,
                     inputs.size() - attempted, seconds, static_cast<double>(attempted - failed) / seconds));
  }
  return failed == 0 ? 0 : 1;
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
