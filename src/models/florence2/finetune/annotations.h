#pragma once

// The three ways in which a folder says what its images' answers are.

#include <pumice/florence2.h>

namespace pumice::florence2::finetuning {

/// Everything that is wrong with a dataset, one line each.
class Faults {
 public:
  /// Runs `check`. Its error, if any, becomes a line that starts with `where`.
  void record(const std::string& where, const std::function<void()>& check);
  void throw_if_any(const std::string& dataset) const;

 private:
  std::vector<std::string> lines_;
};

struct Annotation {
  std::string where;  ///< "train/annotations.jsonl:12"
  std::string image;
  std::string prompt, answer;
  std::optional<Size> size = {};  ///< What the answer's coordinates took the image's size to be.
};

struct Annotations {
  std::string source;  ///< Which files were read, in words.
  std::vector<Annotation> items = {};
};

/// `prompt` is for the examples that bring none, and may be empty.
Annotations read_annotations(const std::string& folder, const std::string& prompt, Faults& faults);

}  // namespace pumice::florence2::finetuning
