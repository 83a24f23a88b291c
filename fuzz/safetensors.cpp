#include <pumice/safetensors.h>

#include "fuzz_target.h"

void pumice::fuzz::parse(std::string_view bytes) {
  const auto weights = open_safetensors(write_scratch_file("model.safetensors", bytes));
  // Converting reads every element.
  for (const std::string& name : weights->names()) weights->read(name).to(DType::i8);
}
