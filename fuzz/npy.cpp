#include <pumice/npy.h>

#include "fuzz_target.h"

void pumice::fuzz::parse(std::string_view bytes) { load_npy(write_scratch_file("array.npy", bytes)).to(DType::i8); }
