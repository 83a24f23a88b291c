#pragma once

#include <pumice/florence2_finetune.h>

namespace pumice::florence2::finetuning {

/// An SVG picture of the training and validation losses. There must be a step.
std::string loss_plot(const std::vector<FinetuneStep>& steps);

}  // namespace pumice::florence2::finetuning
