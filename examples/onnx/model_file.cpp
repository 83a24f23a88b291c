#include "model_file.h"

#include <algorithm>
#include <filesystem>

#include <pumice/hub.h>

#include "common/terminal.h"

namespace pumice::cli {

std::string model_file(const std::string& name) {
  const std::size_t at = std::min(name.find('@'), name.size());
  const std::string path = name.substr(0, at);
  if (!path.ends_with(".onnx") || std::ranges::count(path, '/') < 2 || path.starts_with('/') || path.starts_with('.'))
    return name;
  // A mistyped path into a folder that exists is not sent to the hub.
  const std::size_t owner_end = path.find('/'), repository_end = path.find('/', owner_end + 1);
  std::error_code ignored;
  if (std::filesystem::exists(path.substr(0, owner_end), ignored)) return name;

  const std::string file = path.substr(repository_end + 1);
  std::string current;
  hub::Options options;
  options.on_notice = [](const std::string& text) { note(printable(text)); };
  options.on_progress = [&](const hub::Progress& progress) {
    if (progress.total_bytes > 0 && progress.file != current) {
      current = progress.file;
      note("downloading " + printable(current) + " (" + std::to_string((progress.total_bytes + 999'999) / 1'000'000) +
           " MB)");
    }
    return true;
  };
  const hub::Files files{.required = {file}, .optional = {file + "_data", file + ".data"}};
  return hub::download(path.substr(0, repository_end) + name.substr(at), files, options) + "/" + file;
}

}  // namespace pumice::cli
