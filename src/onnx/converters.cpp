#include "onnx/converters.h"

#include <pumice/onnx.h>

#include <map>

#include "core/text.h"
#include "onnx/cut.h"

namespace pumice::onnx {
namespace {

const std::map<std::string, Converter>& converter_table() {
  static const auto table = [] {
    std::map<std::string, Converter> all;
    for (const auto family :
         {activation_converters,   arithmetic_converters,  attention_converters,     constant_converters,
          control_flow_converters, convolution_converters, gather_converters,        logic_converters,
          loss_converters,         matrix_converters,      normalization_converters, pooling_converters,
          quantization_converters, quantized_converters,   random_converters,        recurrent_converters,
          reduction_converters,    resize_converters,      sampling_converters,      scatter_converters,
          selection_converters,    shape_converters,       signal_converters,        slicing_converters}) {
      for (const Converter& converter : family()) all.emplace(converter.op, converter);
    }
    return all;
  }();
  return table;
}

void count_ops(const NodeSpec& node, std::map<std::string, int>& counts) {
  ++counts[node.op];
  for (const GraphSpec* subgraph : subgraphs_of(node)) {
    for (const NodeSpec& inner : subgraph->nodes) count_ops(inner, counts);
  }
}

}  // namespace

const Converter& converter_of(const std::string& op) { return converter_table().at(op); }

void check_supported(const std::vector<const NodeSpec*>& nodes, std::int64_t opset) {
  std::map<std::string, int> counts;
  for (const NodeSpec* node : nodes) count_ops(*node, counts);
  std::vector<std::string> missing;
  bool opset_fits = true;
  for (const auto& [op, count] : counts) {
    if (!converter_table().contains(op)) {
      missing.push_back(count == 1 ? op : fmt::format("{} ({} nodes)", op, count));
    } else if (opset < converter_of(op).oldest || opset > newest_opset) {
      opset_fits = false;
    }
  }
  std::string problems = missing.empty() ? "" : "unsupported ops: " + join(missing, std::identity());
  if (!opset_fits) {
    problems += fmt::format("{}opset {} is not supported; export with one from {} to {}", missing.empty() ? "" : "; ",
                            opset, oldest_opset, newest_opset);
  }
  if (!problems.empty()) fail(ErrorKind::unsupported, "{}", problems);
}

std::vector<std::string> supported_ops() {
  std::vector<std::string> ops;
  for (const auto& entry : converter_table()) ops.push_back(entry.first);
  return ops;
}

}  // namespace pumice::onnx
