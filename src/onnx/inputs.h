#pragma once

#include <pumice/onnx.h>

#include "onnx/cut.h"
#include "onnx/element_types.h"

namespace pumice::onnx {

struct BoundInput {
  std::string name;
  ElementType type;
  Shape shape;

  bool operator==(const BoundInput&) const = default;
};

/// Just the name, for a tensor that the file does not declare.
ValueSpec declaration_of(const GraphSpec& graph, const std::string& name);
/// The inputs that the cut needs, with those whose default the options replace.
std::vector<ValueSpec> required_inputs(const GraphSpec& graph, const Cut& cut, const ImportOptions& options);

/// The inputs of the imported graph, with their dimensions bound. Checks the options against the model.
std::vector<BoundInput> bind_inputs(const GraphSpec& graph, const Cut& cut, const ImportOptions& options);

}  // namespace pumice::onnx
