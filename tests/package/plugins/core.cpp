#include <pumice/pumice.h>

pumice::Session prepare(const pumice::Graph& graph, const char* weights_file) {
  const pumice::Parameters weights(pumice::Device::open(), pumice::open_safetensors(weights_file));
  return pumice::Session(pumice::compile(graph, weights));
}
