#pragma once

#include <vector>

#include "florence2/journal.h"

namespace pumice::cli {

struct RemainingWork {
  std::vector<Job> jobs;
  std::size_t namesakes = 0;  ///< How many of them the journal has lines for that describe another file.
};

/// What earlier runs have not left on disk, in the order of `inputs`. `journal` may be null.
RemainingWork remaining_work(const std::vector<Input>& inputs, const Options& options, const Journal* journal);

}  // namespace pumice::cli
