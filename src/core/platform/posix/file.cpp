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
#include <system_error>

#include "core/check.h"

namespace pumice::platform {
namespace {

/// macOS refuses a read or write of 2 GiB.
constexpr std::size_t most_bytes_at_once = std::size_t{1} << 30;

[[noreturn]] void fail_with_errno(const std::string& path, std::string_view action) {
  const int code = errno;
  fail(code == ENOMEM ? ErrorKind::out_of_memory : ErrorKind::invalid_file, "{}: cannot {}: {}", path, action,
       std::generic_category().message(code));
}

File open_file(const std::string& path, int flags) {
  int descriptor = ::open(path.c_str(), flags | O_CLOEXEC, 0666);
  if (const int standard = descriptor; standard >= 0 && standard <= STDERR_FILENO) {
    descriptor = ::fcntl(standard, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    ::close(standard);
  }
  if (descriptor < 0) fail_with_errno(path, "open");
  return {path, descriptor};
}

// The older kind of lock belongs to the process, and so would let in its other threads.
#ifdef F_OFD_SETLK
constexpr int set_lock = F_OFD_SETLK, wait_and_set_lock = F_OFD_SETLKW;
#else
constexpr int set_lock = F_SETLK, wait_and_set_lock = F_SETLKW;
#endif

/// False only when another holds the byte.
bool set_byte_lock(int descriptor, std::uint64_t offset, short type, int command) {
  struct flock range {};
  range.l_type = type;
  range.l_whence = SEEK_SET;
  range.l_start = static_cast<off_t>(offset);
  range.l_len = 1;
  while (::fcntl(descriptor, command, &range) != 0) {
    if (errno != EINTR) return errno != EAGAIN && errno != EACCES;
  }
  return true;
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

/// Writes a file that has no name until it is whole, so that a killed process leaves nothing behind.
/// False when that cannot be done: `path` exists, the file system has no such files, or writing failed.
bool write_new_file([[maybe_unused]] const std::string& path,
                    [[maybe_unused]] const std::vector<std::string_view>& pieces) {
#ifdef O_TMPFILE
  try {
    File file = open_file(path.substr(0, path.rfind('/') + 1) + ".", O_WRONLY | O_TMPFILE);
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

File File::for_reading(const std::string& path) {
  if (is_folder(path)) fail(ErrorKind::invalid_file, "{}: is a folder, not a file", path);
  return open_file(path, O_RDONLY);
}

// Opening /dev/stdin fails on a socket, which is what Node.js gives its children.
File File::standard_input() {
  const int descriptor = ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (descriptor < 0) fail_with_errno("standard input", "open");
  return {"standard input", descriptor};
}

File File::for_appending(const std::string& path) {
  const bool is_stream = exists(path) && !is_file(path);
  return open_file(path, is_stream ? O_WRONLY : O_RDWR | O_CREAT | O_APPEND);
}

File::~File() { ::close(descriptor_); }

std::uint64_t File::size() const {
  struct stat status {};
  if (::fstat(descriptor_, &status) != 0) fail_with_errno(path_, "read");
  return S_ISREG(status.st_mode) ? status.st_size : 0;
}

bool File::is_at_path() const {
  struct stat opened {};
  struct stat named {};
  return ::fstat(descriptor_, &opened) == 0 && ::stat(path_.c_str(), &named) == 0 && opened.st_dev == named.st_dev &&
         opened.st_ino == named.st_ino;
}

void File::seek(std::uint64_t offset) {
  if (::lseek(descriptor_, static_cast<off_t>(offset), SEEK_SET) < 0) fail_with_errno(path_, "read");
}

std::size_t File::read_some(char* to, std::size_t bytes) {
  while (true) {
    const ssize_t count = ::read(descriptor_, to, std::min(bytes, most_bytes_at_once));
    if (count >= 0) return count;
    if (errno != EINTR) fail_with_errno(path_, "read");
  }
}

void File::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), std::min(bytes.size(), most_bytes_at_once));
    if (count < 0 && errno != EINTR) fail_with_errno(path_, "write");
    if (count > 0) bytes.remove_prefix(count);
  }
}

void File::truncate(std::uint64_t bytes) {
  if (::ftruncate(descriptor_, static_cast<off_t>(bytes)) != 0) fail_with_errno(path_, "truncate");
}

void File::sync() {
  if (::fsync(descriptor_) != 0 && errno != EINVAL) fail_with_errno(path_, "write");
}

bool File::try_lock() { return ::flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK; }

bool File::try_lock_byte(std::uint64_t offset) { return set_byte_lock(descriptor_, offset, F_WRLCK, set_lock); }

void File::lock_byte(std::uint64_t offset) { set_byte_lock(descriptor_, offset, F_WRLCK, wait_and_set_lock); }

void File::unlock_byte(std::uint64_t offset) { set_byte_lock(descriptor_, offset, F_UNLCK, set_lock); }

MappedFile::MappedFile(const std::string& path) {
  const File file = File::for_reading(path);
  const std::size_t size = file.size();
  if (size == 0) return;
  void* const start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
  if (start == MAP_FAILED) fail_with_errno(path, "map");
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

void write_file(const std::string& path, const std::vector<std::string_view>& pieces) {
  // On macOS its link is relative, and leads to what looks like a plain file.
  const std::string target = path == standard_output_path ? "/dev/fd/1" : follow_links(path);
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::symlink_status(target, ignored);
  if (!exists(status) && write_new_file(target, pieces)) return;
  // A device, a pipe or an open descriptor, such as /dev/stdout, must not be replaced.
  const bool in_place = exists(status) && (!is_regular_file(status) || target.starts_with("/dev/fd/"));
  const std::string written = in_place ? target : temporary_beside(target);
  try {
    File file =
        open_file(written, in_place ? O_WRONLY | (is_file(target) ? O_APPEND : 0) : O_WRONLY | O_CREAT | O_EXCL);
    if (!in_place) copy_permissions(target, file);
    for (const std::string_view piece : pieces) file.write(piece);
    if (!in_place && std::rename(written.c_str(), target.c_str()) != 0) fail_with_errno(written, "write");
  } catch (const Error& error) {
    if (!in_place) ::unlink(written.c_str());
    // The message starts with the temporary's name, which means nothing to the caller.
    throw Error(error.kind(), path + (error.what() + written.size()));
  }
}

}  // namespace pumice::platform
