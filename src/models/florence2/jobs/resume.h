#pragma once

#include <vector>

#include "models/florence2/jobs/journal.h"

namespace pumice::florence2::jobs {

struct RemainingWork {
  std::vector<Item> items;
  std::size_t namesakes = 0;  ///< How many of them the journal has lines for that describe another file.
};

/// What earlier runs have not left on disk, in the order of `inputs`. `journal` may be null.
RemainingWork remaining_work(const std::vector<Input>& inputs, const Job& job, const Journal* journal);

}  // namespace pumice::florence2::jobs
