#pragma once

#include <pumice/florence2.h>

namespace pumice::florence2 {

/// How an answer is read.
enum class Reading { text, quads, boxes, unlabelled_boxes, grounded_boxes, unlabelled_polygons, polygons_or_boxes };

Reading reading_of(Task task);

/// The text that the encoder reads for a request on an image of `size`. Throws if the task's input is missing.
PUMICE_API std::string prompt_of(const Request& request, Size size);

/// Four location tokens.
std::string region_tokens(const Box& box, Size size);

// Between pixels along a side of `extent` and location bins, rounding in f32 as PyTorch does.
int bin_of_pixel(float pixel, int extent);
float pixel_of_bin(int bin, int extent);

}  // namespace pumice::florence2
