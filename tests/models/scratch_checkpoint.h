#pragma once

#include <pumice/florence2.h>

#include <filesystem>
#include <string>

namespace pumice::florence2 {

/// A folder that a test may change, holding a copy of a checkpoint, an adapter or one file.
class ScratchCheckpoint {
 public:
  explicit ScratchCheckpoint(const std::string& original);
  ~ScratchCheckpoint();
  ScratchCheckpoint(const ScratchCheckpoint&) = delete;
  ScratchCheckpoint& operator=(const ScratchCheckpoint&) = delete;

  std::string folder() const { return folder_; }
  std::string path(const std::string& file) const { return folder_ / file; }

  void write(const std::string& file, const std::string& contents) const;
  void remove(const std::string& file) const;
  /// Replaces the first `from`, which must be there.
  void edit(const std::string& file, const std::string& from, const std::string& to) const;
  void save(const NamedTensors& tensors, const std::string& file = "model.safetensors") const;

 private:
  std::filesystem::path folder_;
};

inline const std::string stored_table = "model.language_model.shared.weight";

inline Model cpu_model(const std::string& folder, const std::string& lora = {}) {
  return {folder, Device::open("cpu"), {.lora = lora}};
}

std::string contents_of(const std::string& path);
/// Every tensor but `except` of a file or a folder.
NamedTensors tensors_in(const std::string& path, const std::string& except = {});

/// Every tensor of a file or a folder, with `wrapper` put into its name after `start`.
NamedTensors wrapped_tensors(const std::string& path, const std::string& start, const std::string& wrapper);

/// Rewrites a copy of the miniature as Microsoft would have saved it, weights and JSON alike.
void convert_to_microsoft(const ScratchCheckpoint& checkpoint);
/// What Microsoft calls one of transformers' tensors or modules.
std::string as_microsoft_calls_it(std::string name);

}  // namespace pumice::florence2
