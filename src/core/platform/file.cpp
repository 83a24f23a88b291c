#include "core/platform/file.h"

#include <algorithm>
#include <random>

#include "core/check.h"
#include "core/platform/path.h"

namespace pumice::platform {

void File::read_up_to(std::string& text, std::size_t total) {
  std::size_t filled = text.size();
  text.resize(std::max(total, filled));
  while (filled < total) {
    const std::size_t count = read_some(text.data() + filled, total - filled);
    if (count == 0) break;
    filled += count;
  }
  text.resize(filled);
}

void File::read_rest(std::string& text, std::size_t limit) {
  // One byte more than the size shows the end in one go. A pipe has no size, so its buffer doubles.
  for (std::size_t wanted = std::max<std::size_t>(size(), 4096) + 1; size() <= limit; wanted *= 2) {
    read_up_to(text, std::min(wanted, limit + 1));
    if (text.size() > limit) break;
    if (text.size() < wanted) return;
  }
  fail(ErrorKind::invalid_file, "{}: larger than the limit of {} bytes", path_, limit);
}

std::string read_file(const std::string& path, std::size_t limit) {
  std::string text;
  File::for_reading(path).read_rest(text, limit);
  return text;
}

void write_if_possible(const std::string& path, const std::vector<std::string_view>& pieces) try {
  make_parent_folders(path);
  write_file(path, pieces);
} catch (const Error&) {
  return;
}

std::string temporary_beside(const std::string& path) {
  std::random_device random;
  return to_text(to_path(path).replace_filename(fmt::format(".pumice-{:08x}{:08x}.tmp", random(), random())));
}

}  // namespace pumice::platform
