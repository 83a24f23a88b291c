#pragma once

#include <memory>
#include <vector>

#include "models/florence2/jobs/journal.h"

namespace pumice::florence2::jobs {

struct RemainingWork {
  std::vector<Item> items;
  std::size_t namesakes = 0;  ///< How many of them a journal has lines for that describe another file.
};

/// What earlier runs have not left on disk, in the order of `inputs`.
RemainingWork remaining_work(const std::vector<Input>& inputs, const Job& job,
                             const std::vector<std::unique_ptr<Journal>>& journals);

}  // namespace pumice::florence2::jobs
