// released_test SCRATCH_FOLDER, from the checkout's root.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <utility>

#include "expect.h"

namespace released {
namespace {

int failures = 0;

std::vector<std::pair<const char*, Check>>& checks() {
  static std::vector<std::pair<const char*, Check>> all;
  return all;
}

}  // namespace

bool add_check(const char* name, Check check) noexcept {
  checks().emplace_back(name, check);
  return true;
}

void expect(bool holds, const std::string& what, const char* file, int line) {
  if (holds) return;
  std::printf("%s:%d: FAILED: %s\n", file, line, what.c_str());
  ++failures;
}

bool are_near(const Floats& actual, const Floats& expected) {
  return std::ranges::equal(actual, expected, [](float a, float b) { return std::abs(a - b) < 1e-3F; });
}

}  // namespace released

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  for (const auto& [name, check] : released::checks()) {
    std::printf("%s\n", name);
    const std::filesystem::path scratch = std::filesystem::path(argv[1]) / name;
    std::filesystem::remove_all(scratch);
    std::filesystem::create_directories(scratch);
    try {
      check(scratch.string());
    } catch (const std::exception& error) {
      released::expect(false, error.what(), name, 0);
    }
  }
  return released::failures == 0 && !released::checks().empty() ? 0 : 1;
}
