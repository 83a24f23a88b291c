#pragma once

#include <memory>
#include <vector>

#include "models/florence2/jobs/file_id.h"
#include "models/florence2/jobs/inputs.h"

namespace pumice::florence2::jobs {

class View;

/// One image, or one line of a request file, on its way to its results.
struct Item : Input {
  std::vector<const Question*> questions = {};  ///< Those that are still open.
  std::vector<Answer> answers = {};             ///< One for each of them, once the image is loaded.
  std::size_t unanswered = 0;                   ///< How many of those the model has yet to fill.
  std::shared_ptr<View> view = {};              ///< Kept until then, in case f16 overflows.
  Size size = {};
  Image original = {};  ///< Kept for drawing only when the file cannot be read twice.
  FileId file = {};
  std::string notice = {};  ///< Why the model may not have seen the picture.

  bool failed() const { return !error.empty(); }
};

}  // namespace pumice::florence2::jobs
