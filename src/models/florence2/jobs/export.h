#pragma once

// A job's datasets. Each keeps its answers in a journal of its own, which is what resumes and what shards share.
// The dataset is written from that journal when a run ends.

#include <string>
#include <vector>

#include "models/florence2/jobs/journal.h"

namespace pumice::florence2::jobs {

/// Writes the dataset from every line of `journal` that describes an image as it is now. Returns notices.
std::vector<std::string> export_dataset(const Job& job, const DatasetTarget& target, Journal& journal);

}  // namespace pumice::florence2::jobs
