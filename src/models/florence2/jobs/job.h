#pragma once

#include <string>
#include <vector>

#include <pumice/florence2_job.h>

namespace pumice::florence2::jobs {

/// One thing to ask of each image, and what JSON Lines say of it.
struct Question {
  Request request;
  std::string tag;              ///< "<OD>", or the job's label.
  std::string input = {};       ///< The task's text or region, if it takes one.
  std::string background = {};  ///< "#rrggbb", if transparency is flattened.
};

/// A job's options, checked.
struct Job : JobOptions {
  explicit Job(const JobOptions& options);

  void notify(const std::string& text) const;

  std::vector<Question> questions;
};

}  // namespace pumice::florence2::jobs
