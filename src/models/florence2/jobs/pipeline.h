#pragma once

#include <functional>
#include <vector>

#include "models/florence2/jobs/item.h"

namespace pumice::florence2::jobs {

/// A job's model, which an overflow of f16 replaces once.
struct ModelInUse {
  const Model* model = nullptr;
  bool can_widen = false;
};

/// Answers `items` in batches, decoding the next batch on other threads meanwhile, and writes their pictures and
/// sidecars. `report` gets each item in order, done or failed, on the calling thread. A failure of the model is thrown.
void answer_items(ModelInUse& model, const Job& job, std::vector<Item> items, const std::function<void(Item)>& report);

}  // namespace pumice::florence2::jobs
