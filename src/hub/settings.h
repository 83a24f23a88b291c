#pragma once

#include <string>

#include <pumice/hub.h>

namespace pumice::hub {

/// `options`, with what it leaves empty taken from the environment.
Options with_environment(Options options);

/// Empty for a file that cannot be read.
std::string first_word_in(const std::string& path);

/// "owner/name/subfolder@revision", checked to be safe in a path.
struct Repository {
  explicit Repository(const std::string& text);

  /// Where a file of the subfolder lies in the repository.
  std::string path_of(const std::string& file) const { return subfolder.empty() ? file : subfolder + "/" + file; }

  std::string name;
  std::string subfolder;
  std::string revision = "main";
};

bool is_hex_digest(const std::string& text, std::size_t digits);
inline bool is_commit(const std::string& text) { return is_hex_digest(text, 40); }

}  // namespace pumice::hub
