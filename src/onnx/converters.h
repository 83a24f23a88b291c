#pragma once

#include "onnx/call.h"

namespace pumice::onnx {

constexpr int oldest_opset = 7;
constexpr int newest_opset = 25;

struct Converter {
  const char* op;
  Values (*convert)(Call& call);
  /// Lower for an op that ONNX has not redefined since, because its tests are stamped with that opset.
  int oldest = oldest_opset;
};
using Converters = std::vector<Converter>;

/// For an op that `check_supported` has passed.
const Converter& converter_of(const std::string& op);
/// Throws one error that lists every op without a converter, in subgraphs too.
void check_supported(const std::vector<const NodeSpec*>& nodes, std::int64_t opset);

// The families, one a file in ops/.
Converters activation_converters();
Converters arithmetic_converters();
Converters attention_converters();
Converters constant_converters();
Converters control_flow_converters();
Converters convolution_converters();
Converters gather_converters();
Converters logic_converters();
Converters loss_converters();
Converters matrix_converters();
Converters normalization_converters();
Converters pooling_converters();
Converters quantization_converters();
Converters quantized_converters();
Converters random_converters();
Converters recurrent_converters();
Converters reduction_converters();
Converters resize_converters();
Converters sampling_converters();
Converters scatter_converters();
Converters selection_converters();
Converters shape_converters();
Converters signal_converters();
Converters slicing_converters();

}  // namespace pumice::onnx
