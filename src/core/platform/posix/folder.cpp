#include "core/platform/folder.h"

#include <sys/stat.h>

#include <algorithm>

#include "core/check.h"
#include "core/platform/path.h"

namespace pumice::platform {

namespace fs = std::filesystem;

fs::path to_path(const std::string& path) { return path; }

std::string to_text(const fs::path& path) { return path.string(); }

FileKind kind_of(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return FileKind::missing;
  return S_ISREG(status.st_mode) ? FileKind::file : S_ISDIR(status.st_mode) ? FileKind::folder : FileKind::other;
}

std::uint64_t size_of(const std::string& path) {
  std::error_code error;
  const std::uintmax_t bytes = fs::file_size(path, error);
  return error ? 0 : bytes;
}

std::uint64_t modification_time(const std::string& path) {
  std::error_code ignored;
  return static_cast<std::uint64_t>(fs::last_write_time(path, ignored).time_since_epoch().count());
}

bool name_is_taken(const std::string& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

std::vector<FolderEntry> list_folder(const std::string& folder) {
  std::vector<FolderEntry> entries;
  std::error_code error, ignored;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    // The listing says which are plain files, and that saves asking about each.
    const FileKind kind = entry->is_regular_file(ignored) ? FileKind::file : kind_of(entry->path());
    entries.push_back({entry->path().filename(), kind});
  }
  if (error) fail(ErrorKind::invalid_file, "{}: cannot list the folder: {}", folder, error.message());
  std::ranges::sort(entries, {}, &FolderEntry::name);
  return entries;
}

std::string absolute_path(const std::string& path) {
  std::error_code error;
  return path.starts_with('/') ? path : (fs::current_path(error) / path).string();
}

std::string real_path(const std::string& path) {
  std::error_code ignored;
  const fs::path real = fs::weakly_canonical(absolute_path(path), ignored);
  return real.has_filename() ? real : real.parent_path();
}

std::string follow_links(const std::string& path) {
  constexpr int most_links = 40;  // A loop ends on a link, which then cannot be opened.
  std::string target = path;
  // A descriptor's link holds the name that its file once had, or no name at all.
  for (int i = 0; i < most_links && !target.starts_with("/proc/") && !target.starts_with("/dev/fd/"); ++i) {
    std::error_code no_link;
    const fs::path next = fs::read_symlink(target, no_link);
    if (no_link) break;
    target = fs::path(target).parent_path() / next;
  }
  return target;
}

void make_parent_folders(const std::string& path) {
  const fs::path folder = fs::path(path).parent_path();
  std::error_code error;
  if (!folder.empty()) fs::create_directories(folder, error);
  if (error) fail(ErrorKind::invalid_file, "{}: cannot create the folder: {}", folder.string(), error.message());
}

void rename_file(const std::string& from, const std::string& to) {
  std::error_code error;
  fs::rename(from, to, error);
  if (error) fail(ErrorKind::invalid_file, "{}: cannot rename: {}", from, error.message());
}

bool remove_file(const std::string& path) {
  std::error_code ignored;
  return fs::remove(path, ignored);
}

bool copy_file(const std::string& from, const std::string& to) {
  std::error_code ignored;
  return fs::copy_file(from, to, fs::copy_options::overwrite_existing, ignored);
}

bool link_file(const std::string& target, const std::string& link) {
  std::error_code error;
  fs::create_symlink(target, link, error);
  return !error;
}

}  // namespace pumice::platform
