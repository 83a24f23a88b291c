#pragma once

#include <vector>

#include <pumice/florence2.h>

#include "florence2/file_id.h"
#include "florence2/inputs.h"
#include "florence2/options.h"

namespace pumice::cli {

/// With --score it has candidates; else a result.
struct Answer {
  const Question* question = nullptr;
  florence2::Result result = {};
  std::vector<florence2::Candidate> candidates = {};

  /// The result's text, or that of the likeliest candidate.
  const std::string& text() const {
    const florence2::Candidate* best = nullptr;
    for (const florence2::Candidate& candidate : candidates) {
      if (best == nullptr || candidate.log_likelihood > best->log_likelihood) best = &candidate;
    }
    return best != nullptr ? best->text : result.text;
  }
};

/// One image on its way from its file to its results.
struct Job : Input {
  std::vector<Answer> answers = {};  ///< One for each question that is still open.
  florence2::PreparedImage prepared = {};
  Image original = {};      ///< Kept for drawing only when the file cannot be read twice.
  FileId file = {};         ///< Empty when no JSON is written.
  std::string notice = {};  ///< Why the model may not have seen the picture.

  bool failed() const { return !error.empty(); }
};

}  // namespace pumice::cli
