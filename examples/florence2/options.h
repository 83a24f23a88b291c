#pragma once

#include <optional>
#include <string>

#include <pumice/florence2_job.h>

#include "common/device_flags.h"

namespace pumice::cli {

struct Options {
  DeviceFlags device;
  std::string model = florence2::default_model;
  florence2::ModelOptions model_options;
  florence2::JobOptions job;
  bool json = false;

  bool stores_results() const {
    const florence2::DatasetOptions& dataset = job.dataset;
    return job.sidecar || !job.output.empty() || !dataset.coco.empty() || !dataset.yolo.empty() ||
           !dataset.masks.empty();
  }
};

/// Nothing when the command line asked only for information, which has been printed. Throws UsageError.
std::optional<Options> parse_options(int argc, char** argv);

}  // namespace pumice::cli
