#pragma once

#include <optional>
#include <string>
#include <vector>

#include <pumice/florence2.h>

#include "common/device_flags.h"

namespace pumice::cli {

/// One thing to ask of each image.
struct Question {
  florence2::Request request;
  std::string name;             ///< For people: "detect".
  std::string tag;              ///< For JSON: "<OD>", or a free-form prompt.
  std::string input;            ///< The task's text or region, if it takes one.
  std::string background = {};  ///< "#rrggbb", if --background is given.
};

struct Shard {
  std::size_t index = 0;
  std::size_t count = 1;
};

struct Options {
  DeviceFlags device;
  std::string model = florence2::default_model;
  florence2::ModelOptions model_options;
  ImageOptions image_options;
  int batch = 0;

  std::vector<Question> questions;
  std::vector<std::string> candidates;

  std::vector<std::string> inputs;
  bool recursive = false;
  Shard shard;

  bool json = false;
  std::string output;
  bool sidecar = false;
  bool overwrite = false;
  std::string draw_folder;
  std::string font;
};

/// Nothing when the command line asked only for information, which has been printed. Throws UsageError.
std::optional<Options> parse_options(int argc, char** argv);

}  // namespace pumice::cli
