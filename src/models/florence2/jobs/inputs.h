#pragma once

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
};

struct Listing {
  std::vector<Input> inputs;  ///< This shard's: the arguments in order, and each folder's images sorted by name.
  std::string passed_over;    ///< What else the folders hold, in words; or empty.
};

/// Names for the results are given out before sharding, so that no two shards write one file.
Listing list_inputs(const Job& job);

}  // namespace pumice::florence2::jobs
