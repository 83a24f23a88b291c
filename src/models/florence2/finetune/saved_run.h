#pragma once

// What a run keeps in its output folder, so that it can go on after it was killed.

#include <pumice/florence2_finetune.h>

#include "core/platform/file.h"

namespace pumice::florence2::finetuning {

/// Everything that decides a run's result, each as a flag and its value.
using RunSettings = std::vector<std::pair<std::string, std::string>>;

class SavedRun {
 public:
  /// Makes and locks the folder. Throws if another run has it, or if it holds an adapter that cannot be continued.
  SavedRun(const std::string& folder, RunSettings settings);

  /// Null for a new run.
  std::shared_ptr<const WeightSource> states() const;
  /// With the losses alone filled in.
  std::vector<FinetuneStep> steps() const;

  /// As one file, which appears whole or not at all.
  void save(NamedTensors states, const std::vector<FinetuneStep>& steps) const;

 private:
  void check_settings(const std::string& folder) const;

  std::string path_;
  RunSettings settings_;
  platform::File lock_;
};

}  // namespace pumice::florence2::finetuning
