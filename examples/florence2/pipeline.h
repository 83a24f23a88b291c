#pragma once

#include <functional>
#include <vector>

#include "florence2/job.h"

namespace pumice::cli {

/// Answers `jobs` in batches, decoding the next batch on other threads meanwhile, and writes their pictures and
/// sidecars. `report` gets each job in order, done or failed, on the calling thread. A failure of the model is thrown.
void run_jobs(const florence2::Model& model, const Options& options, std::vector<Job> jobs,
              const std::function<void(const Job&)>& report);

}  // namespace pumice::cli
