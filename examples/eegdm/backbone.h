#pragma once

#include <pumice/nn.h>

#include "eegdm/eegdm.h"

namespace pumice::eegdm {

/// The averaged weights, where a checkpoint has them; else its root.
nn::Scope model_scope(const Graph& graph, const Weights& weights);

struct BackboneResult {
  Value prediction;          ///< [B, channels, L]
  std::vector<Value> gates;  ///< [B, channels, width, L], for each block
};

/// For a signal [B, channels, L] and an i32 scalar step. Whatever no output reads is never computed.
BackboneResult run_backbone(const nn::Scope& model, const Value& signal, const Value& step);

}  // namespace pumice::eegdm
