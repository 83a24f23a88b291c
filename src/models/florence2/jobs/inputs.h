#pragma once

#include <memory>
#include <string>
#include <vector>

#include "models/florence2/jobs/job.h"

namespace pumice::florence2::jobs {

/// One image, and where its results go.
struct Input {
  std::string path;
  std::string sidecar = {};  ///< Empty when none is to be written.
  std::string picture = {};  ///< Likewise.
  std::string picture_mark = {};
  std::string error = {};  ///< Why it cannot be done, if that is known already.
  /// For a line of a request file: its number from 1, and what it asks in place of the job's questions.
  std::size_t line = 0;
  std::shared_ptr<const Question> question = {};
};

/// None for a line that is wrong.
std::vector<const Question*> questions_of(const Input& input, const Job& job);

struct Listing {
  std::vector<Input> inputs;  ///< This shard's: the arguments in order, and each folder's images sorted by name.
  std::string passed_over;    ///< What else the folders hold, in words; or empty.
};

/// Names for the results are given out before sharding, so that no two shards write one file.
Listing list_inputs(const Job& job);

}  // namespace pumice::florence2::jobs
