#include <pumice/florence2.h>

#include "fuzz_target.h"

// The input is a checkpoint's JSON files, with zero bytes between them.
void pumice::fuzz::parse(std::string_view bytes) {
  for (const char* name : {"config.json", "preprocessor_config.json", "generation_config.json"}) {
    const std::string_view contents = bytes.substr(0, bytes.find('\0'));
    write_scratch_file(name, contents.empty() ? "{}" : contents);
    bytes.remove_prefix(std::min(contents.size() + 1, bytes.size()));
  }
  florence2::load_config(scratch_folder());
}
