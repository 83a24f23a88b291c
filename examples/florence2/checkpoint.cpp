#include "florence2/checkpoint.h"

#include <algorithm>
#include <filesystem>
#include <optional>

#include <fmt/core.h>

#include "common/progress.h"
#include "common/terminal.h"

namespace pumice::cli {
namespace {

std::filesystem::file_status status_of(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::status(path, ignored);
}

bool looks_like_hub_name(const std::string& text) {
  const std::string name = text.substr(0, text.find('@'));
  const auto slashes = std::count(name.begin(), name.end(), '/');
  // With a subfolder it could as well be a mistyped path, which it is if its parent is here.
  if (slashes > 1 && is_directory(status_of(name.substr(0, name.rfind('/'))))) return false;
  return slashes > 0 && name.find_first_of("./~") != 0 && !name.ends_with('/') &&
         name.find_first_of(":\\") == std::string::npos;
}

std::string download_with_progress(const std::string& name, decltype(florence2::download)& download) {
  if (!looks_like_hub_name(name)) {
    throw Error(ErrorKind::invalid_file,
                fmt::format("{}: no such folder, and not a hub name such as {}", name, florence2::default_model));
  }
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
  return download(name, options);
}

std::string checkpoint_folder(const std::string& model) {
  if (is_regular_file(status_of(model)))
    throw Error(ErrorKind::invalid_file, fmt::format("{}: --model takes the checkpoint's folder, not a file", model));
  return is_directory(status_of(model)) ? model : download_with_progress(model, florence2::download);
}

}  // namespace

florence2::Model load_model(const std::string& name, const Device& device, florence2::ModelOptions options) {
  if (!options.tokenizer.empty() && !exists(status_of(options.tokenizer))) {
    options.tokenizer = download_with_progress(options.tokenizer, florence2::download_tokenizer);
  }
  florence2::Model model(checkpoint_folder(name), device, options);
  for (const std::string& notice : model.config().notices) note(printable(notice));
  return model;
}

}  // namespace pumice::cli
