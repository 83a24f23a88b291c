#pragma once

// All that the Vulkan backend has opted in to. A new kernel adds its lines here.

#include "backends/vulkan/encoder.h"
#include "plan/kernels/arrays.h"
#include "plan/kernels/attention.h"
#include "plan/kernels/attention_backward.h"
#include "plan/kernels/cached_attention.h"
#include "plan/kernels/conv.h"
#include "plan/kernels/cross_entropy.h"
#include "plan/kernels/cross_entropy_backward.h"
#include "plan/kernels/elementwise.h"
#include "plan/kernels/fft_conv.h"
#include "plan/kernels/interpolate.h"
#include "plan/kernels/layer_norm.h"
#include "plan/kernels/layer_norm_backward.h"
#include "plan/kernels/matmul.h"
#include "plan/kernels/max_pool.h"
#include "plan/kernels/mlp.h"
#include "plan/kernels/movement.h"
#include "plan/kernels/projected_attention.h"
#include "plan/kernels/reduce.h"
#include "plan/kernels/select_tokens.h"
#include "plan/kernels/softmax.h"

namespace pumice::vulkan {

using Kernels =
    plan::KernelKinds<plan::Attention, plan::AttentionBackward, plan::CachedAttention, plan::Conv, plan::CrossEntropy,
                      plan::CrossEntropyBackward, plan::Elementwise, plan::FftConv, plan::Interpolate, plan::LayerNorm,
                      plan::LayerNormBackward, plan::Matmul, plan::MaxPool, plan::Mlp, plan::ProjectedAttention,
                      plan::RandomBits, plan::Reduce, plan::SelectTokens, plan::Softmax>;

void encode(Encoder& encoder, const plan::Elementwise& kernel);
void encode(Encoder& encoder, const plan::Reduce& kernel);
void encode(Encoder& encoder, const plan::Matmul& kernel);
void encode(Encoder& encoder, const plan::Conv& kernel);
void encode(Encoder& encoder, const plan::LayerNorm& kernel);
void encode(Encoder& encoder, const plan::LayerNormBackward& kernel);
void encode(Encoder& encoder, const plan::Softmax& kernel);
void encode(Encoder& encoder, const plan::Attention& kernel);
void encode(Encoder& encoder, const plan::AttentionBackward& kernel);
void encode(Encoder& encoder, const plan::CachedAttention& kernel);
void encode(Encoder& encoder, const plan::SelectTokens& kernel);
void encode(Encoder& encoder, const plan::FftConv& kernel);
void encode(Encoder& encoder, const plan::RandomBits& kernel);
void encode(Encoder& encoder, const plan::Interpolate& kernel);
void encode(Encoder& encoder, const plan::CrossEntropy& kernel);
void encode(Encoder& encoder, const plan::CrossEntropyBackward& kernel);
void encode(Encoder& encoder, const plan::MaxPool& kernel);
void encode(Encoder& encoder, const plan::Mlp& kernel);
void encode(Encoder& encoder, const plan::ProjectedAttention& kernel);

bool suits_mlp(const plan::Mlp& kernel, const Hardware& hardware);
bool suits_projected_attention(const plan::ProjectedAttention& kernel, const Hardware& hardware);
bool suits_conv_transpose(const Node& node, const Hardware& hardware);
bool suits_fft_conv(const Node& node, const Hardware& hardware);
bool suits_max_pool(const Node& node, const Hardware& hardware);
bool suits_attention(const Node& node, const Hardware& hardware);
bool suits_attention_backward(const Node& node, const Hardware& hardware);
bool suits_cached_attention(const Node& node, const Hardware& hardware);
bool suits_search(const Node& node, const Hardware& hardware);
bool has_short_rows(const Node& node, const Hardware& hardware);
inline bool suits_always(const Node&, const Hardware&) { return true; }

/// An op that stays whole where it suits the hardware. Any other is decomposed.
struct Composite {
  std::string_view op;
  plan::Lower lower;
  bool (*suits)(const Node&, const Hardware&);
};

inline constexpr Composite composites[] = {
    {"attention", plan::Attention::lower, suits_attention},
    {"attention_backward", plan::AttentionBackward::lower, suits_attention_backward},
    {"cached_attention", plan::CachedAttention::lower, suits_cached_attention},
    {"conv_transpose1d", plan::Conv::lower_transposed, suits_conv_transpose},
    {"elu", plan::Elementwise::lower, suits_always},
    {"fft_conv1d", plan::FftConv::lower, suits_fft_conv},
    {"gelu", plan::Elementwise::lower, suits_always},
    {"interpolate1d", plan::Interpolate::lower, suits_always},
    {"layer_norm", plan::LayerNorm::lower, has_short_rows},
    {"layer_norm_backward", plan::LayerNormBackward::lower, has_short_rows},
    {"leaky_relu", plan::Elementwise::lower, suits_always},
    {"masked_attention", plan::Attention::lower, suits_attention},
    {"max_pool2d", plan::MaxPool::lower, suits_max_pool},
    {"pad", plan::lower_movement, suits_always},
    {"random_bits", plan::RandomBits::lower, suits_always},
    {"relu", plan::Elementwise::lower, suits_always},
    {"select_tokens", plan::SelectTokens::lower, suits_search},
    {"sigmoid", plan::Elementwise::lower, suits_always},
    {"silu", plan::Elementwise::lower, suits_always},
    {"softmax", plan::Softmax::lower, has_short_rows},
    {"softmax_cross_entropy", plan::CrossEntropy::lower, has_short_rows},
    {"softmax_cross_entropy_backward", plan::CrossEntropyBackward::lower, has_short_rows},
};

}  // namespace pumice::vulkan
