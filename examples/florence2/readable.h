#pragma once

#include <string>

#include <pumice/florence2_job.h>

namespace pumice::cli {

/// An image's answers for people, in whole lines. With `is_free_form`, no task was named.
std::string readable_text(const florence2::ImageReport& image, bool is_free_form);

}  // namespace pumice::cli
