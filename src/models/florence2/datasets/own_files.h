#pragma once

// A dataset is many files that are written again and again, among which a user may put or edit others. A hidden
// record of what was written keeps those safe, and saves making the files that have not changed.

#include <functional>
#include <string>
#include <vector>

namespace pumice::florence2::datasets {

struct OwnFile {
  std::string name;    ///< From the record's folder.
  std::string recipe;  ///< A fingerprint of all that the contents depend on.
  /// Any thread may call it.
  std::function<std::string()> contents;
  /// If not empty, the file is a link to this where links can be made. It starts from the link's folder.
  std::string link_target = {};
};

OwnFile text_file(std::string name, std::string text);

/// Writes those of `files` that are missing or have a new recipe, and removes what an earlier call wrote and this one
/// lacks. If that would replace a file that `record` does not know, it throws before changing any.
/// A call that is killed leaves whole files, and the next goes on from there.
void update_files(const std::string& record, const std::vector<OwnFile>& files);

}  // namespace pumice::florence2::datasets
