#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include <pumice/florence2_job.h>

namespace pumice::florence2::datasets {
struct Dataset;
}  // namespace pumice::florence2::datasets

namespace pumice::florence2::jobs {

/// x1, y1, x2 and y2 in whole pixels.
using Crop = std::array<int, 4>;

/// One thing to ask of an image, and what JSON Lines say of it.
struct Question {
  Request request;
  std::string tag;              ///< "<OD>", or the job's label.
  std::string input = {};       ///< The task's text or region, if it takes one.
  std::string background = {};  ///< "#rrggbb", if transparency is flattened.
  std::optional<Crop> crop = {};
  const Question* caption = nullptr;  ///< The question whose answer is this one's text.
};

/// One of the formats in `JobOptions::dataset`.
struct DatasetTarget {
  std::string path;
  std::string journal;
  void (*write)(const datasets::Dataset& dataset, const std::string& path);
};

/// A job's options, checked.
struct Job : JobOptions {
  explicit Job(const JobOptions& options);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  Question question_for(const Request& request, const std::optional<std::string>& label) const;
  /// With a request file, whether it might.
  bool asks_for_shapes() const;
  void notify(const std::string& text) const;

  /// Asked of each image; none when there is a request file.
  std::vector<Question> questions;
  std::vector<DatasetTarget> targets;

 private:
  void add_question(const Request& request);
  void check_sidecars();
  void add_datasets();
};

}  // namespace pumice::florence2::jobs
