#pragma once

#include <string>

namespace pumice::florence2 {

bool has_tokenizer(const std::string& folder);

}  // namespace pumice::florence2
