#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <pumice/export.h>

#include "core/platform/folder.h"

// Every failure here is an `invalid_file` error that names the path and the system's reason.

namespace pumice::platform {

/// On Windows too, this is standard output to whatever writes a file.
inline constexpr const char* standard_output_path = "/dev/stdout";

/// An open file. Its descriptor is never a standard stream's, even where that stream is closed.
class PUMICE_API File {
 public:
#ifdef _WIN32
  using Descriptor = void*;
#else
  using Descriptor = int;
#endif

  /// Takes over a descriptor that is open.
  File(std::string path, Descriptor descriptor) : path_(std::move(path)), descriptor_(descriptor) {}
  static File for_reading(const std::string& path);
  static File standard_input();
  /// Makes the file if need be. It can be read too, unless it is a pipe or a terminal.
  static File for_appending(const std::string& path);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  Descriptor descriptor() const { return descriptor_; }
  const std::string& path() const { return path_; }
  /// 0 for a pipe.
  std::uint64_t size() const;
  /// False once the file has been removed or renamed, or another has taken its name.
  bool is_at_path() const;

  /// Sets where the next read starts.
  void seek(std::uint64_t offset);
  /// What is there now, though it waits for one byte. 0 at the end.
  std::size_t read_some(char* to, std::size_t bytes);
  /// Appends to `text` until it holds `total` bytes or the file ends.
  void read_up_to(std::string& text, std::size_t total);
  /// Appends all that is left. Throws if `text` would pass `limit` bytes.
  void read_rest(std::string& text, std::size_t limit);
  void write(std::string_view bytes);
  void truncate(std::uint64_t bytes);
  /// Returns once the contents are on the disk.
  void sync();
  /// Takes the lock that Python's filelock takes, for as long as this object lasts. False when another holds it.
  /// True on a file system that has no locks.
  bool try_lock();
  /// Locks on single bytes, which may lie past the end. They keep out other `File`s, and do nothing on a file system
  /// that has no locks. `try_lock_byte` is false when another holds the byte; `lock_byte` waits.
  bool try_lock_byte(std::uint64_t offset);
  void lock_byte(std::uint64_t offset);
  void unlock_byte(std::uint64_t offset);

 private:
  std::string path_;
  Descriptor descriptor_;
};

/// A whole file, mapped read-only.
class PUMICE_API MappedFile {
 public:
  explicit MappedFile(const std::string& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }
  /// Takes a part of `bytes()` out of resident memory. It stays readable.
  void release(std::string_view part) const;

 private:
  std::string_view bytes_;
};

PUMICE_API std::string read_file(const std::string& path, std::size_t limit);

/// Writes `pieces` as one file, which takes its name only when it is whole. A symbolic link stays, and the file that it
/// leads to is written. A file that is replaced passes on its permissions and, where that is allowed, its owner.
PUMICE_API void write_file(const std::string& path, const std::vector<std::string_view>& pieces);
/// The same for a cache, which may be read-only: it makes the folders, and does nothing if it cannot write.
PUMICE_API void write_if_possible(const std::string& path, const std::vector<std::string_view>& pieces);
/// A fresh name in the same folder. It is short, since `path` may be as long as names can be.
std::string temporary_beside(const std::string& path);

}  // namespace pumice::platform
