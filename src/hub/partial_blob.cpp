#include "hub/partial_blob.h"

#include <random>
#include <vector>

#include "core/check.h"
#include "core/platform/file.h"

namespace pumice::hub {
namespace {

constexpr const char* partial_suffix = ".incomplete";
constexpr const char* owner_mark = ".pumice-";

std::vector<std::string> owned_partials(const std::string& blob) try {
  const std::string folder = blob.substr(0, blob.rfind('/') + 1);
  std::vector<std::string> paths;
  for (const platform::FolderEntry& entry : platform::list_folder(folder)) {
    if ((folder + entry.name).starts_with(blob + owner_mark)) paths.push_back(folder + entry.name);
  }
  return paths;
} catch (const Error&) {
  return {};
}

void rename_if_possible(const std::string& from, const std::string& to) try {
  platform::rename_file(from, to);
} catch (const Error&) {
  return;
}

}  // namespace

PartialBlob::PartialBlob(std::string blob) : blob_(std::move(blob)) {
  std::random_device random;
  path_ = fmt::format("{}{}{:08x}{:08x}{}", blob_, owner_mark, random(), random(), partial_suffix);
  // Whatever fails here only means that more is downloaded.
  rename_if_possible(blob_ + partial_suffix, path_);
  // Nothing tells a killed download from one that runs on another machine, so its file is copied and not taken.
  std::string longest = path_;
  for (const std::string& other : owned_partials(blob_)) {
    if (platform::size_of(other) > platform::size_of(longest)) longest = other;
  }
  if (longest != path_) platform::copy_file(longest, path_);
}

PartialBlob::~PartialBlob() {
  try {
    if (platform::is_file(blob_)) {
      for (const std::string& path : owned_partials(blob_)) platform::remove_file(path);
      platform::remove_file(blob_ + partial_suffix);
    } else if (platform::size_of(path_) > platform::size_of(blob_ + partial_suffix)) {
      rename_if_possible(path_, blob_ + partial_suffix);
    } else {
      platform::remove_file(path_);
    }
  } catch (const std::bad_alloc&) {
    return;  // The file stays, as a killed download's does.
  }
}

void PartialBlob::publish() const { platform::rename_file(path_, blob_); }

}  // namespace pumice::hub
