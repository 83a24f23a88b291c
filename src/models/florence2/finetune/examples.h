#pragma once

// A dataset that has been checked and tokenised. Its images stay on the disk.

#include <pumice/florence2_finetune.h>

namespace pumice::florence2::finetuning {

struct Example {
  std::size_t image = 0;            ///< Its place in `Examples::images`.
  std::vector<int> prompt, answer;  ///< From <s> to </s>.
};

struct Examples {
  std::vector<std::string> images;  ///< Each path once.
  std::vector<Example> train, valid;
  std::string fingerprint;  ///< Of every token and pixel.
};

/// What the model has room for.
struct TokenLimits {
  int prompt = 0;
  int answer = 0;
  int vocabulary = 0;
  int no_repeat = 0;  ///< The checkpoint's ban on n-grams.
};

/// Decodes every image. Throws one error that has a line for each fault.
Examples read_examples(const FinetuneOptions& options, const std::string& tokenizer, const TokenLimits& limits);

/// u8 [height, width, 3] for each path, decoded in parallel.
std::vector<Tensor> load_pixels(const std::vector<std::string>& paths, Size size, const ImageOptions& options);

}  // namespace pumice::florence2::finetuning
