#include "core/platform/file.h"

#include <fcntl.h>
#include <unistd.h>

#include "support/errors.h"
#include "support/scratch.h"

namespace pumice::test {
namespace {

TEST(Files, AreWrittenThroughLinks) {
  const Scratch scratch;
  std::filesystem::create_directory(scratch.path("store"));
  std::filesystem::create_symlink("store/second", scratch.path("first"));
  std::filesystem::create_symlink("file", scratch.path("store/second"));
  for (const char* text : {"made", "replaced"}) {
    platform::write_file(scratch.path("first"), {text});
    EXPECT_EQ(contents_of(scratch.path("store/file")), text);
    EXPECT_TRUE(std::filesystem::is_symlink(scratch.path("first")));
    EXPECT_TRUE(std::filesystem::is_symlink(scratch.path("store/second")));
  }
  std::filesystem::create_symlink("loop", scratch.path("loop"));
  PUMICE_EXPECT_ERROR(platform::write_file(scratch.path("loop"), {"text"}), "loop", "symbolic links");
}

TEST(Files, KeepTheirPermissionsWhenReplaced) {
  const Scratch scratch;
  const std::string path = scratch.write("file", "old");
  for (const int mode : {0600, 0666, 0444, 0750}) {
    std::filesystem::permissions(path, std::filesystem::perms(mode));
    platform::write_file(path, {std::to_string(mode)});
    EXPECT_EQ(contents_of(path), std::to_string(mode));
    EXPECT_EQ(std::filesystem::status(path).permissions(), std::filesystem::perms(mode));
  }
}

TEST(Files, NamedByADescriptorAreWrittenInPlace) {
  const Scratch scratch;
  const platform::File file = platform::File::for_appending(scratch.write("file", "first, "));
  platform::write_file("/dev/fd/" + std::to_string(file.descriptor()), {"second"});
  EXPECT_TRUE(file.is_at_path());
  EXPECT_EQ(contents_of(file.path()), "first, second");
}

TEST(Files, NeverTakeAClosedStandardStreamsDescriptor) {
  const Scratch scratch;
  const int input = ::fcntl(STDIN_FILENO, F_DUPFD, STDERR_FILENO + 1);
  ::close(STDIN_FILENO);
  EXPECT_GT(platform::File::for_appending(scratch.path("file")).descriptor(), STDERR_FILENO);
  ::dup2(input, STDIN_FILENO);
  ::close(input);
}

}  // namespace
}  // namespace pumice::test
