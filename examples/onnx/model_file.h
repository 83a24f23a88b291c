#pragma once

#include <string>

namespace pumice::cli {

/// `name` itself, unless it is no file and reads as OWNER/NAME/PATH.onnx[@REVISION]. That is fetched from the hub.
std::string model_file(const std::string& name);

}  // namespace pumice::cli
