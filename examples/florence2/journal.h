#pragma once

#include <filesystem>
#include <string>
#include <unordered_set>

#include "florence2/job.h"
#include "io/file.h"

namespace pumice::cli {

/// The file of --output: JSON Lines that a later run continues. Shards may share one.
class Journal {
 public:
  /// Reads what the file holds, and drops a last line that a killed run left unfinished.
  /// It refuses, untouched, a file that is not JSON Lines, and one that the same command is writing.
  explicit Journal(const Options& options);

  bool holds(const std::string& image, const Question& question) const;
  /// Appends those of the job's answers, or its error, that the file lacks.
  void append(const Job& job);

 private:
  class AppendLock;

  /// Reads on from `known_bytes_`, and leaves the file ending in a whole line. The caller holds the append lock.
  void catch_up();
  /// False when the line is not a JSON object.
  bool remember(std::string_view line);
  void mend_last_line(const std::string& unfinished);
  std::string image_key(const std::string& image, const std::string& hex) const;
  std::string key(const std::string& image, const Question* question) const;

  const Options& options_;
  std::filesystem::path working_folder_ = std::filesystem::current_path();
  bool is_stream_;  ///< A pipe or a terminal, which can only be written.
  io::File file_;
  std::uint64_t known_bytes_ = 0;
  std::unordered_set<std::string> keys_;
};

}  // namespace pumice::cli
