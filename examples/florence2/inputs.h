#pragma once

#include <string>
#include <vector>

#include "florence2/options.h"

namespace pumice::cli {

/// One image, and where its results go.
struct Input {
  std::string path;
  std::string sidecar = {};  ///< Empty when none is to be written.
  std::string picture = {};  ///< Likewise.
  std::string picture_mark = {};
  std::string error = {};  ///< Why it cannot be done, if that is known already.
};

/// This shard's images: the arguments in order, and each folder's images sorted by name.
/// Names for the results are given out before sharding, so that no two shards write one file.
std::vector<Input> list_inputs(const Options& options);

}  // namespace pumice::cli
