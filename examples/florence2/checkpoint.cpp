#include "florence2/checkpoint.h"

#include <algorithm>
#include <optional>

#include <pumice/florence2.h>

#include "common/terminal.h"
#include "core/check.h"
#include "florence2/progress.h"
#include "io/file.h"

namespace pumice::cli {
namespace {

bool looks_like_hub_name(const std::string& model) {
  const std::string name = model.substr(0, model.find('@'));
  return std::count(name.begin(), name.end(), '/') == 1 && name.find_first_of("./~") != 0 && !name.ends_with('/');
}

std::string download_with_progress(const std::string& name) {
  constexpr double megabyte = 1e6;
  std::string file;
  std::optional<ProgressBar> bar;
  hub::Options options;
  options.on_notice = [&](const std::string& text) {
    if (bar) bar->clear();
    note(printable(text));
  };
  options.on_progress = [&](const hub::Progress& progress) {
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
  return florence2::download(name, options);
}

}  // namespace

std::string checkpoint_folder(const std::string& model) {
  if (io::is_folder(model)) return model;
  if (io::is_file(model)) fail(ErrorKind::invalid_file, "{}: --model takes the checkpoint's folder, not a file", model);
  if (!looks_like_hub_name(model)) {
    fail(ErrorKind::invalid_file, "{}: no such folder, and not a hub name such as {}", model, florence2::default_model);
  }
  return download_with_progress(model);
}

}  // namespace pumice::cli
