#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "core/platform/file.h"
#include "models/florence2/jobs/inputs.h"

namespace pumice::florence2::jobs {

/// A job's `request_file`: one JSON object a line, which becomes an input with a question of its own.
class RequestFile {
 public:
  explicit RequestFile(const Job& job);

  /// This shard's part of a whole file, or of the lines that a pipe holds now; it waits for one. Empty at the end.
  /// A line that is wrong gives an input with an error.
  std::vector<Input> read();

 private:
  void take_lines(std::vector<Input>& inputs);
  bool is_in_shard(const Input& input);

  const Job& job_;
  platform::File file_;
  bool has_ended_ = false;
  std::string unread_;
  std::size_t lines_ = 0;
  std::unordered_map<std::string, std::size_t> image_numbers_;  ///< In order of appearance, when there are shards.
};

}  // namespace pumice::florence2::jobs
