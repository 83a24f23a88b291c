#include <pumice/onnx.h>

#include "fuzz_target.h"

void pumice::fuzz::parse(std::string_view bytes) { onnx::Model::from_bytes(bytes.data(), bytes.size()).graph(); }
