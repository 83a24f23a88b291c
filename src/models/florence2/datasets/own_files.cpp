#include "models/florence2/datasets/own_files.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "core/check.h"
#include "core/hash.h"
#include "core/platform/file.h"
#include "core/platform/path.h"
#include "core/platform/system.h"
#include "models/florence2/jobs/workers.h"

namespace pumice::florence2::datasets {
namespace {

/// Stands for the contents of a symbolic link, and for the recipe of a file that is being written.
constexpr const char* no_fingerprint = "-";

bool is_link(const std::string& path) { return platform::follow_links(path) != path; }

std::string fingerprint_of_file(const std::string& path) {
  const platform::MappedFile file(path);
  return fingerprint(file.bytes().data(), file.bytes().size());
}

/// Each entry is "RECIPE CONTENTS NAME", with a NUL and a line feed after it, since a name can hold all else.
class FileRecord {
 public:
  explicit FileRecord(std::string path) : path_(std::move(path)) {
    if (!platform::is_file(path_)) return;
    const platform::MappedFile file(path_);
    std::string_view rest = file.bytes();
    for (std::size_t end = 0; (end = rest.find(ending)) != rest.npos; rest.remove_prefix(end + ending.size())) {
      const std::string entry(rest.substr(0, end));
      const std::size_t first = entry.find(' '), second = entry.find(' ', first + 1);
      if (second == std::string::npos) continue;
      remember(entry.substr(second + 1), entry.substr(0, first), entry.substr(first + 1, second - first - 1));
    }
  }

  void update(const std::vector<OwnFile>& files) {
    std::vector<const OwnFile*> changed;
    std::set<std::string_view> wanted;
    for (const OwnFile& file : files) {
      wanted.insert(file.name);
      const auto known = entries_.find(file.name);
      const std::string path = path_of(file.name);
      if (known != entries_.end() && known->second.recipe == file.recipe && platform::is_file(path)) continue;
      if (platform::exists(path) && !is_own(file.name) &&
          (!platform::is_file(path) || fingerprint_of_file(path) != fingerprint(file.contents()))) {
        fail(ErrorKind::invalid_file, "{}: another program wrote or edited it, so it is kept; move it and run again",
             path);
      }
      changed.push_back(&file);
    }
    std::erase_if(entries_, [&](const auto& entry) {
      if (!wanted.contains(entry.first)) remove(entry.first);
      return !wanted.contains(entry.first);
    });
    platform::make_parent_folders(path_);
    save();  // This also drops an unfinished entry.
    write_each(changed);
    if (!changed.empty()) save();
  }

 private:
  struct Entry {
    std::string recipe;
    std::vector<std::string> contents;  ///< More than one while the file is being replaced.
  };

  static constexpr std::string_view ending{"\0\n", 2};

  static std::string text_of(const std::string& name, const std::string& recipe, const std::string& contents) {
    return fmt::format("{} {} {}{}", recipe, contents, name, ending);
  }

  std::string path_of(const std::string& name) const {
    return platform::to_text(platform::to_path(path_).parent_path() / platform::to_path(name));
  }

  void remember(const std::string& name, const std::string& recipe, const std::string& contents) {
    Entry& entry = entries_[name];
    if (recipe != no_fingerprint) entry.contents.clear();
    entry.recipe = recipe;
    entry.contents.push_back(contents);
  }

  bool is_own(const std::string& name) const {
    const auto known = entries_.find(name);
    if (known == entries_.end()) return false;
    const std::string path = path_of(name);
    const auto had = [&](const std::string& contents) {
      return std::ranges::count(known->second.contents, contents) > 0;
    };
    return (had(no_fingerprint) && is_link(path)) || (platform::is_file(path) && had(fingerprint_of_file(path)));
  }

  void remove(const std::string& name) const {
    if (!is_own(name)) return;
    platform::remove_file(path_of(name));
    // Only a folder that is empty goes.
    const std::string folder = path_of(name.substr(0, name.rfind('/')));
    if (platform::is_folder(folder) && !is_link(folder)) platform::remove_file(folder);
  }

  void save() const {
    std::string text;
    for (const auto& [name, entry] : entries_) {
      for (const std::string& contents : entry.contents) text += text_of(name, entry.recipe, contents);
    }
    platform::write_file(path_, {text});
  }

  void write_each(const std::vector<const OwnFile*>& files) {
    platform::File log = platform::File::for_appending(path_);
    std::mutex mutex;
    const auto note = [&](const std::string& name, const std::string& recipe, const std::string& contents) {
      const std::lock_guard lock(mutex);
      log.write(text_of(name, recipe, contents));
      remember(name, recipe, contents);
    };
    const auto write = [&](const OwnFile& file) {
      const std::string path = path_of(file.name);
      platform::make_parent_folders(path);
      if (!file.link_target.empty()) {
        note(file.name, no_fingerprint, no_fingerprint);
        platform::remove_file(path);
        if (platform::link_file(file.link_target, path)) {
          return note(file.name, file.recipe, is_link(path) ? no_fingerprint : fingerprint_of_file(path));
        }
      }
      const std::string contents = file.contents(), written = fingerprint(contents);
      note(file.name, no_fingerprint, written);
      platform::write_file(path, {contents});
      note(file.name, file.recipe, written);
    };
    jobs::for_each_index(files.size(), platform::available_cores(), [&](std::size_t i) { write(*files[i]); });
  }

  std::string path_;
  std::map<std::string, Entry> entries_;
};

}  // namespace

OwnFile text_file(std::string name, std::string text) {
  std::string recipe = fingerprint(text);
  return {std::move(name), std::move(recipe), [text = std::move(text)] { return text; }};
}

void update_files(const std::string& record, const std::vector<OwnFile>& files) { FileRecord(record).update(files); }

}  // namespace pumice::florence2::datasets
