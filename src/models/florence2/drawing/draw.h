#pragma once

#include <vector>

#include <pumice/florence2.h>

#include "models/florence2/drawing/font.h"

namespace pumice::florence2::drawing {

/// The result's text, or that of the likeliest candidate.
const std::string& text_of(const Answer& answer);

/// `draw`, in place.
void draw_answers(Image& image, const std::vector<Answer>& answers, const Font& font);

}  // namespace pumice::florence2::drawing
