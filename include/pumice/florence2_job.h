#pragma once

// Florence-2 over files and folders, with results on disk that a later run continues. This is what pumice-florence2
// runs: docs/cli.md has the rules and the formats, and messages call the options by that program's flags.

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <pumice/florence2.h>
#include <pumice/florence2_dataset.h>

namespace pumice::florence2 {

/// What became of one image, or of one line of a request file.
struct ImageReport {
  std::string path;
  /// Why it failed, starting with the path, or with the request's line; or empty.
  std::string error;
  /// Those that an earlier run gave may be left out.
  std::vector<Answer> answers;
  /// The answers or the error as JSON Lines.
  std::string json;
};

/// Counts of images, or of the lines of a request file.
struct JobProgress {
  std::size_t done = 0;
  std::size_t failed = 0;
  std::size_t done_before = 0;
  std::size_t remaining = 0;
};

struct JobOptions {
  /// Image files, and folders of them.
  std::vector<std::string> inputs = {};
  bool recursive = false;
  /// Only every `shards`-th image is done, from number `shard` on.
  std::size_t shard = 0;
  std::size_t shards = 1;
  ImageOptions image_options = {};

  /// Each is asked of each image. A `ground` with no text takes the answer of the last caption before it.
  std::vector<Request> requests = {Request{}};
  /// JSON Lines of requests, to answer in place of `inputs`; "-" is standard input. What a line leaves out comes from
  /// `requests`, which must hold one.
  std::string request_file = {};
  /// Answers to score, instead of generating one.
  std::vector<std::string> candidates = {};
  /// What JSON Lines give as the `task`; each request's tag when absent.
  std::optional<std::string> task_label = {};
  /// Images at once, and the threads that read and write files. 0 suits the machine.
  int batch = 0;
  int threads = 0;

  /// A file of JSON Lines to continue, or empty.
  std::string output = {};
  /// Writes photo.txt beside photo.jpg, unless it is there and `overwrite` is false.
  bool sidecar = false;
  bool overwrite = false;
  std::string sidecar_extension = "txt";
  /// Put before and after a sidecar's text, as they are.
  std::string prefix = {};
  std::string suffix = {};
  /// Written when the run ends, from the answers of this run, earlier ones and other shards.
  DatasetOptions dataset = {};
  /// A folder for annotated pictures, or empty; and their font, as for `draw`.
  std::string draw_folder = {};
  std::string font = {};

  // These run on the calling thread. What one throws ends the job, which a later run can continue.

  /// Gets each image in order, once its results are on disk.
  std::function<void(const ImageReport&)> on_image = {};
  /// Called when the work starts, and after each image.
  std::function<void(const JobProgress&)> on_progress = {};
  /// Gets sentences to show the user, such as what a folder held that is no image.
  std::function<void(const std::string&)> on_notice = {};
  /// Gives the same checkpoint in f32, at the first overflow of f16. It answers what is unanswered, and the job's first
  /// model may be destroyed to make room. When absent, an image that overflows fails alone.
  std::function<const Model&(const OverflowError&)> on_overflow = {};
};

/// Does what earlier runs have not. A bad image fails alone; a failure of the model or of `output` is thrown.
/// `model` is called at most once, after the options were found right, and only if there is an image to look at.
PUMICE_API JobProgress run_job(const JobOptions& options, const std::function<const Model&()>& model);

}  // namespace pumice::florence2
