#pragma once

#include <vector>

#include "florence2/font.h"
#include "florence2/job.h"

namespace pumice::cli {

/// Paints masks, outlines and labels on the image, and answers that are only text along its foot.
void draw_answers(Image& image, const std::vector<Answer>& answers, const Font& font);

}  // namespace pumice::cli
