#include "hub/cache.h"

#include <algorithm>

#include "core/platform/file.h"
#include "hub/settings.h"

namespace pumice::hub {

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
  target += "blobs/" + checksum;
  platform::link_file(target, path);
  if (has(commit, file)) return;  // Perhaps by another download, which is about to read it.
  platform::remove_file(path);    // a link whose blob was deleted
  platform::link_file(target, path);
  // Some file systems have no links.
  if (!has(commit, file)) platform::write_file(path, {platform::MappedFile(blob(checksum)).bytes()});
}

std::string Cache::commit_of(const std::string& revision) const {
  if (is_commit(revision)) return revision;
  const std::string commit = first_word_in(folder_ + "/refs/" + revision);
  return is_commit(commit) ? commit : "";
}

bool Cache::known_absent(const std::string& commit, const std::string& file) const {
  return platform::is_file(folder_ + "/.no_exist/" + commit + "/" + file);
}

void Cache::remember_commit(const std::string& revision, const std::string& commit) const {
  if (commit_of(revision) != commit) platform::write_if_possible(folder_ + "/refs/" + revision, {commit});
}

void Cache::remember_absent(const std::string& commit, const std::string& file) const {
  platform::write_if_possible(folder_ + "/.no_exist/" + commit + "/" + file, {});
}

}  // namespace pumice::hub
