#pragma once

// All that the CPU backend has opted in to, and the operator for each kernel. An operator refers to its kernel, which
// must outlive it.

#include "backends/cpu/operator.h"
#include "plan/kernels/arrays.h"
#include "plan/kernels/attention.h"
#include "plan/kernels/attention_backward.h"
#include "plan/kernels/cached_attention.h"
#include "plan/kernels/conv.h"
#include "plan/kernels/cross_entropy.h"
#include "plan/kernels/cross_entropy_backward.h"
#include "plan/kernels/elementwise.h"
#include "plan/kernels/fft_conv.h"
#include "plan/kernels/filter_gradient.h"
#include "plan/kernels/interpolate.h"
#include "plan/kernels/layer_norm.h"
#include "plan/kernels/layer_norm_backward.h"
#include "plan/kernels/matmul.h"
#include "plan/kernels/max_pool.h"
#include "plan/kernels/movement.h"
#include "plan/kernels/recurrence.h"
#include "plan/kernels/reduce.h"
#include "plan/kernels/select_tokens.h"
#include "plan/kernels/softmax.h"

namespace pumice::cpu {

class Constants;

/// What an operator is prepared for.
struct Setup {
  const Simd& simd;
  ThreadPool& pool;
  Constants& constants;
};

/// An op that stays whole. Any other is decomposed.
struct Composite {
  std::string_view op;
  plan::Lower lower;
  bool (*suits)(const Node&) = nullptr;  ///< If present, the nodes that it declines are decomposed.
};

bool suits_max_pool(const Node& node);

inline constexpr Composite composites[] = {
    {"argsort", plan::Argsort::lower},
    {"attention", plan::Attention::lower},
    {"attention_backward", plan::AttentionBackward::lower},
    {"cached_attention", plan::CachedAttention::lower},
    {"cumsum", plan::Cumsum::lower},
    {"elu", plan::Elementwise::lower},
    {"fft_conv1d", plan::FftConv::lower},
    {"filter_gradient", plan::FilterGradient::lower},
    {"gelu", plan::Elementwise::lower},
    {"gru", plan::Recurrence::lower},
    {"hard_swish", plan::Elementwise::lower},
    {"interpolate1d", plan::Interpolate::lower},
    {"layer_norm", plan::LayerNorm::lower},
    {"layer_norm_backward", plan::LayerNormBackward::lower},
    {"leaky_relu", plan::Elementwise::lower},
    {"lstm", plan::Recurrence::lower},
    {"max_pool2d", plan::MaxPool::lower, suits_max_pool},
    {"pad", plan::lower_movement},
    {"random_bits", plan::RandomBits::lower},
    {"relu", plan::Elementwise::lower},
    {"scatter", plan::Scatter::lower},
    {"select_tokens", plan::SelectTokens::lower},
    {"sigmoid", plan::Elementwise::lower},
    {"silu", plan::Elementwise::lower},
    {"softmax", plan::Softmax::lower},
    {"softmax_cross_entropy", plan::CrossEntropy::lower},
    {"softmax_cross_entropy_backward", plan::CrossEntropyBackward::lower},
};

using Kernels =
    plan::KernelKinds<plan::Argsort, plan::Attention, plan::AttentionBackward, plan::CachedAttention, plan::Conv,
                      plan::CrossEntropy, plan::CrossEntropyBackward, plan::Cumsum, plan::Elementwise, plan::FftConv,
                      plan::FilterGradient, plan::Interpolate, plan::LayerNorm, plan::LayerNormBackward, plan::Matmul,
                      plan::MaxPool, plan::RandomBits, plan::Recurrence, plan::Reduce, plan::Scatter,
                      plan::SelectTokens, plan::Softmax>;

OperatorPtr make_operator(const plan::Elementwise& kernel, const Setup& setup);
OperatorPtr make_operator(const plan::Reduce& kernel, const Setup& setup);
OperatorPtr make_operator(const plan::Matmul& kernel, const Setup& setup);
OperatorPtr make_operator(const plan::Conv& kernel, const Setup& setup);
OperatorPtr make_operator(const plan::MaxPool& kernel, const Setup& setup);
OperatorPtr make_operator(const plan::LayerNorm& kernel, const Setup& setup);
OperatorPtr make_operator(const plan::Softmax& kernel, const Setup& setup);
OperatorPtr make_operator(const plan::Attention& kernel, const Setup& setup);
OperatorPtr make_operator(const plan::CachedAttention& kernel, const Setup& setup);
OperatorPtr make_operator(const plan::SelectTokens& kernel, const Setup& setup);
OperatorPtr make_operator(const plan::Interpolate& kernel, const Setup& setup);
OperatorPtr make_operator(const plan::CrossEntropy& kernel, const Setup& setup);
OperatorPtr make_operator(const plan::AttentionBackward& kernel, const Setup& setup);
OperatorPtr make_operator(const plan::CrossEntropyBackward& kernel, const Setup& setup);
OperatorPtr make_operator(const plan::FilterGradient& kernel, const Setup& setup);
OperatorPtr make_operator(const plan::LayerNormBackward& kernel, const Setup& setup);
OperatorPtr make_operator(const plan::Argsort& kernel, const Setup& setup);
OperatorPtr make_operator(const plan::Cumsum& kernel, const Setup& setup);
OperatorPtr make_operator(const plan::FftConv& kernel, const Setup& setup);
OperatorPtr make_operator(const plan::RandomBits& kernel, const Setup& setup);
OperatorPtr make_operator(const plan::Recurrence& kernel, const Setup& setup);
OperatorPtr make_operator(const plan::Scatter& kernel, const Setup& setup);

// The forms among which those choose.

/// For quantised weights.
OperatorPtr make_int8_matmul(const plan::Matmul& kernel, const Setup& setup);

/// Whether it has one filter for each channel, over channels-last cells. Only this form takes a fused norm.
bool is_depthwise(const plan::Conv& kernel);
OperatorPtr make_depthwise_conv(const plan::Conv& kernel, const Setup& setup);
/// Null unless it is 3x3 over channels-last cells, with constant filters, and the transforms repay themselves.
OperatorPtr make_winograd_conv(const plan::Conv& kernel, const Setup& setup);
/// Vectors run along the width, which suits planar layouts and few channels.
OperatorPtr make_planar_conv(const plan::Conv& kernel, const Setup& setup);

/// Null unless there are only a few queries, and keys and values have adjacent columns.
OperatorPtr make_few_query_attention(const plan::Attention& kernel);

/// `out` may be x.
void softmax_row(const Simd& simd, const float* x, float* out, Index count);

}  // namespace pumice::cpu
