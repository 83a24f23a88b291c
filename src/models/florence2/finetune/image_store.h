#pragma once

// Gives examples their images: from the disk, or as features that are kept while the vision tower is frozen.

#include "models/florence2/finetune/examples.h"
#include "models/florence2/finetune/trainer.h"

namespace pumice::florence2::finetuning {

class ImageStore {
 public:
  /// `paths` must outlive this.
  ImageStore(const std::vector<std::string>& paths, Size size, const ImageOptions& options)
      : paths_(paths), size_(size), options_(options) {}

  /// Runs the vision tower on every image, if the features fit in a quarter of the memory, and tells whether they do.
  bool keep_features(const Config& config, const std::shared_ptr<const WeightSource>& weights, const Device& device,
                     const BatchShape& shape);

  /// They refer to the examples' tokens. Any thread may call it.
  std::vector<Row> rows(const std::vector<const Example*>& examples) const;

 private:
  const std::vector<std::string>& paths_;
  Size size_;
  ImageOptions options_;
  std::vector<Tensor> features_;
};

}  // namespace pumice::florence2::finetuning
