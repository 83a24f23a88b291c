#pragma once

#include "onnx/initializers.h"

namespace pumice::onnx {

struct ModelData {
  ModelData(std::string_view bytes, std::string path)
      : spec(parse_model(bytes)), initializers(spec.graph, std::move(path)) {}

  ModelSpec spec;
  Initializers initializers;
};

}  // namespace pumice::onnx
