#include "florence2/checkpoint.h"

#include <optional>

#include <fmt/core.h>

#include "common/progress.h"
#include "common/terminal.h"

namespace pumice::cli {

std::string locate_with_progress(const std::string& name, decltype(florence2::locate)& locate) {
  constexpr double megabyte = 1e6;
  std::string file;
  std::optional<ProgressBar> bar;
  hub::Options options;
  options.on_notice = [&](const std::string& text) {
    if (bar) bar->clear();
    note(printable(text));
  };
  options.on_progress = [&](const hub::Progress& progress) {
    if (progress.total_bytes == 0 && progress.done_bytes == 0) return true;  // It is waiting for the hub.
    const double done = static_cast<double>(progress.done_bytes) / megabyte;
    const double total = static_cast<double>(progress.total_bytes) / megabyte;
    if (progress.file != file) {
      file = progress.file;
      bar.emplace("MB", total, done);
      note(fmt::format("downloading {} ({:.1f} MB)", printable(file), total));
    }
    if (bar) bar->show(done);
    return true;
  };
  return locate(name, options);
}

florence2::Model load_model(const std::string& name, const Device& device, florence2::ModelOptions options) {
  if (!options.tokenizer.empty()) {
    options.tokenizer = locate_with_progress(options.tokenizer, florence2::locate_tokenizer);
  }
  florence2::Model model(locate_with_progress(name, florence2::locate), device, options);
  for (const std::string& notice : model.config().notices) note(printable(notice));
  return model;
}

}  // namespace pumice::cli
