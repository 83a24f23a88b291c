#pragma once

#include <pumice/onnx.h>

#include "onnx/cut.h"
#include "onnx/element_types.h"

namespace pumice::onnx {

struct BoundInput {
  std::string name;
  ElementType type;
  Shape shape;
};

/// The inputs of the imported graph, with their dimensions bound. Checks the options against the model.
std::vector<BoundInput> bind_inputs(const GraphSpec& graph, const Cut& cut, const ImportOptions& options);

}  // namespace pumice::onnx
