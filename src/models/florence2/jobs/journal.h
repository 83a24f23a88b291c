#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "core/platform/file.h"
#include "models/florence2/jobs/item.h"

namespace pumice::florence2::jobs {

/// Equal for two questions whose lines could not be told apart.
std::string question_key(const Question& question, const std::vector<std::string>& candidates);

/// JSON Lines that a later run continues: a job's `output`, or the answers behind a dataset. Shards may share one.
class Journal {
 public:
  /// Reads what the file holds, and drops the unfinished end that a killed run or a power cut left.
  /// It refuses, untouched, a file that is not JSON Lines, and one that the same command is writing.
  Journal(const Job& job, const std::string& path);

  struct Lookup {
    std::vector<const Question*> open;  ///< The questions that no line answers for this file.
    bool names_another_file = false;    ///< Whether a line answers one of them for another file of this name.
  };
  /// Several threads may call it at once.
  Lookup look_up(const Input& input) const;
  /// Appends those of the item's answers, or its error, that the file lacks. Throws if the file was replaced or cut.
  void append(const Item& item);
  /// Appends the lines of `other` that answer these inputs' questions, and that the file lacks.
  void copy_answers(Journal& other, const std::vector<Input>& inputs);

  struct Line {
    std::string_view text;
    const nlohmann::json& record;
    std::string image_key, question_key;
    std::optional<FileId> file;
  };
  /// Each line that is no error, those of other shards included.
  void for_each_answer(const std::function<void(const Line&)>& visit);

  class Lock {
   public:
    Lock(platform::File& file, std::uint64_t byte) : file_(file), byte_(byte) { file_.lock_byte(byte_); }
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock() { file_.unlock_byte(byte_); }

   private:
    platform::File& file_;
    std::uint64_t byte_;
  };
  /// Keeps other shards from writing the dataset, but not from appending.
  Lock wait_for_export();

 private:
  /// Visits each whole line between two offsets, and returns what follows the last. `start` moves past each.
  std::string read_lines(std::uint64_t& start, std::uint64_t end, const std::function<void(std::string_view)>& visit);
  /// False when the text is not a JSON object. A blank line is not visited.
  bool parse_line(std::string_view text, const std::function<void(const Line&)>& visit) const;
  void write_lines(const std::string& lines);
  /// Reads on from `known_bytes_`, and leaves the file ending in a whole line. The caller holds the append lock.
  void catch_up();
  /// False when the line is not a JSON object.
  bool remember(std::string_view line);
  /// The size of the file's first `end` bytes without the NULs that they end in.
  std::uint64_t written_bytes(std::uint64_t end);
  void mend_end(const std::string& unfinished, std::uint64_t written);
  bool has_line(const std::string& key, const std::optional<FileId>& file) const;
  /// False when such a line is known already.
  bool add_line(std::string key, std::optional<FileId> file);
  std::string image_key(const std::string& image, const std::string& hex) const;
  std::string key(const Input& input, const Question* question) const;

  const Job& job_;
  std::string working_folder_ = platform::absolute_path("");
  bool is_stream_;  ///< A pipe or a terminal, which can only be written.
  platform::File file_;
  std::uint64_t known_bytes_ = 0;
  /// The file that each line describes. A line that does not say, as an error does not, counts for any of that name.
  std::unordered_multimap<std::string, std::optional<FileId>> lines_;
};

}  // namespace pumice::florence2::jobs
