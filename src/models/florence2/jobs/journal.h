#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/platform/file.h"
#include "models/florence2/jobs/item.h"

namespace pumice::florence2::jobs {

/// A job's `output`: JSON Lines that a later run continues. Shards may share one.
class Journal {
 public:
  /// Reads what the file holds, and drops the unfinished end that a killed run or a power cut left.
  /// It refuses, untouched, a file that is not JSON Lines, and one that the same command is writing.
  explicit Journal(const Job& job);

  struct Lookup {
    std::vector<const Question*> open;  ///< The questions that no line answers for this file.
    bool names_another_file = false;    ///< Whether a line answers one of them for another file of this name.
  };
  /// Several threads may call it at once.
  Lookup look_up(const std::string& image) const;
  /// Appends those of the item's answers, or its error, that the file lacks. Throws if the file was replaced or cut.
  void append(const Item& item);

 private:
  class AppendLock;

  /// Reads on from `known_bytes_`, and leaves the file ending in a whole line. The caller holds the append lock.
  void catch_up();
  /// False when the line is not a JSON object.
  bool remember(std::string_view line);
  /// The size of the file's first `end` bytes without the NULs that they end in.
  std::uint64_t written_bytes(std::uint64_t end);
  void mend_end(const std::string& unfinished, std::uint64_t written);
  /// False when such a line is known already.
  bool add_line(std::string key, std::optional<FileId> file);
  std::string image_key(const std::string& image, const std::string& hex) const;
  std::string key(const std::string& image, const Question* question) const;

  const Job& job_;
  std::string working_folder_ = platform::absolute_path("");
  bool is_stream_;  ///< A pipe or a terminal, which can only be written.
  platform::File file_;
  std::uint64_t known_bytes_ = 0;
  /// The file that each line describes. A line that does not say, as an error does not, counts for any of that name.
  std::unordered_multimap<std::string, std::optional<FileId>> lines_;
};

}  // namespace pumice::florence2::jobs
