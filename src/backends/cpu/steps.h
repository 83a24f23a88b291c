#pragma once

// The step for each kernel. A step refers to its kernel, which must outlive it.

#include "backends/cpu/step.h"

namespace pumice::cpu {

class Constants;

/// What a step is prepared for.
struct Setup {
  const Simd& simd;
  ThreadPool& pool;
  Constants& constants;
  bool int8 = false;
};

StepPtr make_step(const plan::Elementwise& kernel, const Setup& setup);
StepPtr make_step(const plan::Reduce& kernel, const Setup& setup);
StepPtr make_step(const plan::Matmul& kernel, const Setup& setup);
StepPtr make_step(const plan::Conv& kernel, const Setup& setup);
StepPtr make_step(const plan::LayerNorm& kernel, const Setup& setup);
StepPtr make_step(const plan::Softmax& kernel, const Setup& setup);
StepPtr make_step(const plan::Attention& kernel, const Setup& setup);
StepPtr make_step(const plan::CachedAttention& kernel, const Setup& setup);
StepPtr make_step(const plan::SearchStep& kernel, const Setup& setup);
StepPtr make_step(const plan::Interpolate& kernel, const Setup& setup);
StepPtr make_step(const plan::CrossEntropy& kernel, const Setup& setup);

// The forms among which those choose.

/// Null unless b is a constant matrix that is worth quantising.
StepPtr make_int8_matmul(const plan::Matmul& kernel, const Setup& setup);

/// Whether it has one filter for each channel, over channels-last cells. Only this form takes a fused norm.
bool is_depthwise(const plan::Conv& kernel);
StepPtr make_depthwise_conv(const plan::Conv& kernel, const Setup& setup);
/// Vectors run along the width, which suits planar layouts and few channels.
StepPtr make_planar_conv(const plan::Conv& kernel, const Setup& setup);

/// Null unless there are only a few queries, and keys and values have adjacent columns.
StepPtr make_few_query_attention(const plan::Attention& kernel);

/// `out` may be x.
void softmax_row(const Simd& simd, const float* x, float* out, Index count);

}  // namespace pumice::cpu
