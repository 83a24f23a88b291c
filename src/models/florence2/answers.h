#pragma once

#include <pumice/florence2.h>
#include <pumice/generate.h>

#include "models/florence2/vocabulary.h"

namespace pumice::florence2 {

/// Reads text and shapes from token ids, never from their text: a label may hold anything, even "<loc_1>" spelt out.
PUMICE_API Result read_answer(const generate::Sequence& answer, Task task, Size size, const Vocabulary& vocabulary,
                              const std::vector<std::string>& banned_phrases);

}  // namespace pumice::florence2
