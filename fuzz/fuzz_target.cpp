#include "fuzz_target.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include <pumice/error.h>

namespace pumice::fuzz {
namespace {

struct ScratchFolder {
  ScratchFolder() { std::filesystem::create_directories(path); }
  ~ScratchFolder() { std::filesystem::remove_all(path); }

  std::string path = std::filesystem::temp_directory_path() / ("pumice-fuzz-" + std::to_string(getpid()));
};

}  // namespace

const std::string& scratch_folder() {
  static const ScratchFolder folder;
  return folder.path;
}

std::string write_scratch_file(const std::string& name, std::string_view bytes) {
  std::string path = scratch_folder() + "/" + name;
  // ext4 flushes a file that is truncated and rewritten, but not a new one.
  std::filesystem::remove(path);
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

}  // namespace pumice::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    pumice::fuzz::parse({reinterpret_cast<const char*>(data), size});
  } catch (const pumice::Error& error) {
    // Bad input must be blamed on the input.
    if (error.kind() == pumice::ErrorKind::internal) throw;
  }
  return 0;
}
