#pragma once

// Reads the records of tests/data/florence2/README.md, and holds a model to them.

#include <gtest/gtest.h>
#include <pumice/florence2.h>

#include <map>

#include "formats/settings_file.h"

namespace pumice::florence2 {

inline const std::string data_folder = "tests/data/florence2/";
inline const std::string miniature = "assets/miniature";
inline const std::string random_model = data_folder + "random";

using Records = std::vector<Setting>;

/// One list of golden.json.
Records golden(const std::string& list);
/// Every `stride`-th record.
Records sampled(const Records& records, std::size_t stride);
std::vector<int> integers_of(const Setting& list);
Request request_of(const Setting& record);

/// Encodes each record's image once.
class EncodedImages {
 public:
  explicit EncodedImages(const Model& model, std::string folder = data_folder)
      : model_(model), folder_(std::move(folder)) {}
  const EncodedImage& of(const Setting& record);

 private:
  const Model& model_;
  std::string folder_;
  std::map<std::string, EncodedImage> images_;
};

/// Tokens, text, shapes and scores.
void expect_result(const Result& result, const Setting& record);
/// Shapes as `record` has them, each coordinate within `slack` pixels of theirs.
void expect_shapes(const Result& result, const Setting& record, double slack);
/// These run the records one at a time.
void expect_answers(const Model& model, const Records& records, const std::string& folder = data_folder);
void expect_scores(const Model& model, const Records& records, const std::string& folder = data_folder);

/// Whether `run` throws an Error of `kind` whose message holds `part`.
testing::AssertionResult throws_error(ErrorKind kind, const std::string& part, const std::function<void()>& run);

}  // namespace pumice::florence2
