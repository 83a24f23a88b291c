#include "hub/cache.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "core/check.h"
#include "core/platform/file.h"
#include "hub/settings.h"

namespace pumice::hub {
namespace {

void write_if_possible(const std::string& path, const std::string& text) {
  try {
    platform::make_parent_folders(path);
    platform::write_file(path, {text});
  } catch (const Error&) {
    return;
  }
}

}  // namespace

Cache::Cache(const std::string& cache_folder, const std::string& repository) {
  std::string name = "models--" + repository;
  if (const std::size_t slash = name.find('/'); slash != std::string::npos) {
    name = name.substr(0, slash) + "--" + name.substr(slash + 1);
  }
  folder_ = cache_folder + "/" + name;
  locks_ = cache_folder + "/.locks/" + name;
}

bool Cache::has(const std::string& commit, const std::string& file) const {
  return platform::is_file(snapshot(commit) + "/" + file);
}

void Cache::link(const std::string& commit, const std::string& file, const std::string& checksum) const {
  if (has(commit, file)) return;
  const std::string path = snapshot(commit) + "/" + file;
  platform::make_parent_folders(path);
  std::string target;
  for (auto depth = std::count(file.begin(), file.end(), '/') + 2; depth > 0; --depth) target += "../";
  std::error_code error;
  target += "blobs/" + checksum;
  std::filesystem::create_symlink(target, path, error);
  if (has(commit, file)) return;         // Perhaps by another download, which is about to read it.
  std::filesystem::remove(path, error);  // a link whose blob was deleted
  std::filesystem::create_symlink(target, path, error);
  // Some file systems have no links.
  if (!has(commit, file)) platform::write_file(path, {platform::MappedFile(blob(checksum)).bytes()});
}

std::string Cache::commit_of(const std::string& revision) const {
  if (is_commit(revision)) return revision;
  std::string commit;
  std::ifstream(folder_ + "/refs/" + revision) >> commit;
  return is_commit(commit) ? commit : "";
}

bool Cache::known_absent(const std::string& commit, const std::string& file) const {
  return platform::is_file(folder_ + "/.no_exist/" + commit + "/" + file);
}

void Cache::remember_commit(const std::string& revision, const std::string& commit) const {
  if (commit_of(revision) != commit) write_if_possible(folder_ + "/refs/" + revision, commit);
}

void Cache::remember_absent(const std::string& commit, const std::string& file) const {
  write_if_possible(folder_ + "/.no_exist/" + commit + "/" + file, "");
}

}  // namespace pumice::hub
