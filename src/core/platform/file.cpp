#include "core/platform/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <random>
#include <system_error>
#include <utility>

#include "core/check.h"

namespace pumice::platform {
namespace {

[[noreturn]] void fail_with_errno(const std::string& path, std::string_view action) {
  const int code = errno;
  fail(code == ENOMEM ? ErrorKind::out_of_memory : ErrorKind::invalid_file, "{}: cannot {}: {}", path, action,
       std::generic_category().message(code));
}

mode_t file_mode(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 ? status.st_mode : 0;
}

int open_above_standard_streams(const std::string& path, int flags) {
  const int opened = ::open(path.c_str(), flags | O_CLOEXEC, 0666);
  if (opened < 0 || opened > STDERR_FILENO) return opened;
  const int moved = ::fcntl(opened, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  ::close(opened);
  return moved;
}

/// False only when another process holds the byte.
bool set_byte_lock(int descriptor, std::uint64_t offset, short type, int command) {
  struct flock range {};
  range.l_type = type;
  range.l_whence = SEEK_SET;
  range.l_start = static_cast<off_t>(offset);
  range.l_len = 1;
  return ::fcntl(descriptor, command, &range) == 0 || (errno != EAGAIN && errno != EACCES);
}

/// As far as is allowed: only root may give a file away, and some file systems have no permissions.
void copy_permissions(const std::string& from, const File& to) {
  struct stat status {};
  if (::stat(from.c_str(), &status) != 0) return;
  for (const uid_t owner : {status.st_uid, static_cast<uid_t>(-1)}) {
    if (::fchown(to.descriptor(), owner, status.st_gid) == 0) break;
  }
  ::fchmod(to.descriptor(), status.st_mode & 0777);
}

/// A fresh name in the same folder. It is short, since `path` may be as long as names can be.
std::string temporary_beside(const std::string& path) {
  std::random_device random;
  return fmt::format("{}.pumice-{:08x}{:08x}.tmp", path.substr(0, path.rfind('/') + 1), random(), random());
}

/// Writes a file that has no name until it is whole, so that a killed process leaves nothing behind.
/// False when that cannot be done: `path` exists, the file system has no such files, or writing failed.
bool write_new_file([[maybe_unused]] const std::string& path,
                    [[maybe_unused]] const std::vector<std::string_view>& pieces) {
#ifdef O_TMPFILE
  try {
    File file(path.substr(0, path.rfind('/') + 1) + ".", O_WRONLY | O_TMPFILE);
    for (const std::string_view piece : pieces) file.write(piece);
    const std::string unnamed = fmt::format("/proc/self/fd/{}", file.descriptor());
    return ::linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0;
  } catch (const Error&) {
    return false;
  }
#else
  return false;
#endif
}

}  // namespace

File::File(std::string path, int flags)
    : path_(std::move(path)), descriptor_(open_above_standard_streams(path_, flags)) {
  if (descriptor_ < 0) fail_to("open");
}

File File::for_reading(const std::string& path) {
  if (is_folder(path)) fail(ErrorKind::invalid_file, "{}: is a folder, not a file", path);
  return {path, O_RDONLY};
}

File File::for_appending(const std::string& path) {
  const bool is_stream = file_mode(path) != 0 && !is_file(path);
  return {path, is_stream ? O_WRONLY : O_RDWR | O_CREAT | O_APPEND};
}

File::~File() { ::close(descriptor_); }

std::uint64_t File::size() const {
  struct stat status {};
  if (::fstat(descriptor_, &status) != 0) fail_to("read");
  return S_ISREG(status.st_mode) ? status.st_size : 0;
}

bool File::is_at_path() const {
  struct stat opened {};
  struct stat named {};
  return ::fstat(descriptor_, &opened) == 0 && ::stat(path_.c_str(), &named) == 0 && opened.st_dev == named.st_dev &&
         opened.st_ino == named.st_ino;
}

void File::seek(std::uint64_t offset) {
  if (::lseek(descriptor_, static_cast<off_t>(offset), SEEK_SET) < 0) fail_to("read");
}

void File::read_up_to(std::string& text, std::size_t total) {
  std::size_t filled = text.size();
  text.resize(std::max(total, filled));
  while (filled < total) {
    const ssize_t count = ::read(descriptor_, text.data() + filled, total - filled);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail_to("read");
    if (count > 0) filled += count;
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

void File::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) fail_to("write");
    if (count > 0) bytes.remove_prefix(count);
  }
}

void File::truncate(std::uint64_t bytes) {
  if (::ftruncate(descriptor_, static_cast<off_t>(bytes)) != 0) fail_to("truncate");
}

void File::sync() {
  if (::fsync(descriptor_) != 0 && errno != EINVAL) fail_to("write");
}

bool File::try_lock() { return ::flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK; }

bool File::try_lock_byte(std::uint64_t offset) { return set_byte_lock(descriptor_, offset, F_WRLCK, F_SETLK); }

void File::lock_byte(std::uint64_t offset) { set_byte_lock(descriptor_, offset, F_WRLCK, F_SETLKW); }

void File::unlock_byte(std::uint64_t offset) { set_byte_lock(descriptor_, offset, F_UNLCK, F_SETLK); }

void File::fail_to(std::string_view action) const { fail_with_errno(path_, action); }

MappedFile::MappedFile(const std::string& path) {
  const File file = File::for_reading(path);
  const std::size_t size = file.size();
  if (size == 0) return;
  void* const start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
  if (start == MAP_FAILED) file.fail_to("map");
  bytes_ = {static_cast<const char*>(start), size};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) ::munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

void MappedFile::release(std::string_view part) const {
  // A fault also maps the pages around it, up to this many bytes. Dropping a neighbour's page only costs it a fault.
  constexpr std::size_t margin = std::size_t{64} << 10;
  const std::size_t offset = part.data() - bytes_.data();
  const std::size_t first = offset / margin * margin;
  const std::size_t last = std::min(offset + part.size() + margin, bytes_.size());
  ::madvise(const_cast<char*>(bytes_.data()) + first, last - first, MADV_DONTNEED);
}

std::string read_file(const std::string& path, std::size_t limit) {
  std::string text;
  File::for_reading(path).read_rest(text, limit);
  return text;
}

void write_file(const std::string& path, const std::vector<std::string_view>& pieces) {
  const std::string target = follow_links(path);
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::symlink_status(target, ignored);
  if (!exists(status) && write_new_file(target, pieces)) return;
  // A device, a pipe or an open descriptor, such as /dev/stdout, must not be replaced.
  const bool in_place = exists(status) && !is_regular_file(status);
  const std::string written = in_place ? target : temporary_beside(target);
  try {
    File file(written, in_place ? O_WRONLY | (is_file(target) ? O_APPEND : 0) : O_WRONLY | O_CREAT | O_EXCL);
    if (!in_place) copy_permissions(target, file);
    for (const std::string_view piece : pieces) file.write(piece);
    if (!in_place && std::rename(written.c_str(), target.c_str()) != 0) file.fail_to("write");
  } catch (const Error& error) {
    if (!in_place) ::unlink(written.c_str());
    // The message starts with the temporary's name, which means nothing to the caller.
    throw Error(error.kind(), path + (error.what() + written.size()));
  }
}

std::string follow_links(const std::string& path) {
  constexpr int most_links = 40;  // A loop ends on a link, which then cannot be opened.
  std::string target = path;
  // A descriptor's link holds the name that its file once had, or no name at all.
  for (int i = 0; i < most_links && !target.starts_with("/proc/") && !target.starts_with("/dev/fd/"); ++i) {
    std::error_code no_link;
    const std::filesystem::path next = std::filesystem::read_symlink(target, no_link);
    if (no_link) break;
    target = (std::filesystem::path(target).parent_path() / next).string();
  }
  return target;
}

bool is_file(const std::string& path) { return S_ISREG(file_mode(path)); }

bool is_folder(const std::string& path) { return S_ISDIR(file_mode(path)); }

void make_parent_folders(const std::string& path) {
  const std::filesystem::path folder = std::filesystem::path(path).parent_path();
  std::error_code error;
  if (!folder.empty()) std::filesystem::create_directories(folder, error);
  if (error) fail(ErrorKind::invalid_file, "{}: cannot create the folder: {}", folder.string(), error.message());
}

}  // namespace pumice::platform
