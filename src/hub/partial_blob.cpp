#include "hub/partial_blob.h"

#include <filesystem>
#include <random>
#include <vector>

#include "core/check.h"
#include "core/platform/file.h"

namespace pumice::hub {
namespace {

constexpr const char* partial_suffix = ".incomplete";
constexpr const char* owner_mark = ".pumice-";

/// 0 for a file that is not there.
std::uintmax_t size_if_present(const std::filesystem::path& path) {
  std::error_code error;
  const std::uintmax_t bytes = std::filesystem::file_size(path, error);
  return error ? 0 : bytes;
}

std::vector<std::filesystem::path> owned_partials(const std::filesystem::path& blob) {
  const std::string prefix = blob.filename().string() + owner_mark;
  std::vector<std::filesystem::path> paths;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(blob.parent_path(), error), end; entry != end;
       entry.increment(error)) {
    if (entry->path().filename().string().starts_with(prefix)) paths.push_back(entry->path());
  }
  return paths;
}

}  // namespace

PartialBlob::PartialBlob(std::string blob) : blob_(std::move(blob)) {
  std::random_device random;
  path_ = fmt::format("{}{}{:08x}{:08x}{}", blob_, owner_mark, random(), random(), partial_suffix);
  // Whatever fails here only means that more is downloaded.
  std::error_code ignored;
  std::filesystem::rename(blob_ + partial_suffix, path_, ignored);
  // Nothing tells a killed download from one that runs on another machine, so its file is copied and not taken.
  std::filesystem::path longest = path_;
  for (const std::filesystem::path& other : owned_partials(blob_)) {
    if (size_if_present(other) > size_if_present(longest)) longest = other;
  }
  if (longest != path_)
    std::filesystem::copy_file(longest, path_, std::filesystem::copy_options::overwrite_existing, ignored);
}

PartialBlob::~PartialBlob() {
  std::error_code ignored;
  try {
    if (platform::is_file(blob_)) {
      for (const std::filesystem::path& path : owned_partials(blob_)) std::filesystem::remove(path, ignored);
      std::filesystem::remove(blob_ + partial_suffix, ignored);
    } else if (size_if_present(path_) > size_if_present(blob_ + partial_suffix)) {
      std::filesystem::rename(path_, blob_ + partial_suffix, ignored);
    } else {
      std::filesystem::remove(path_, ignored);
    }
  } catch (const std::bad_alloc&) {
    return;  // The file stays, as a killed download's does.
  }
}

void PartialBlob::publish() const {
  std::error_code error;
  std::filesystem::rename(path_, blob_, error);
  if (error) fail(ErrorKind::invalid_file, "{}: cannot rename: {}", path_, error.message());
}

}  // namespace pumice::hub
