#include "core/platform/file.h"

#include <algorithm>

#include "core/check.h"
#include "core/platform/windows/win32.h"

namespace pumice::platform {
namespace {

constexpr std::size_t most_bytes_at_once = std::size_t{1} << 30;
/// Windows refuses others' reads and writes of a locked byte, so ours lie far past the end of any file.
constexpr std::uint64_t first_lock_byte = std::uint64_t{1} << 62;

File open_file(const std::string& path, DWORD access, DWORD disposition, SECURITY_ATTRIBUTES* security = nullptr) {
  const std::wstring name = system_path(path);
  HANDLE handle = ::CreateFileW(name.c_str(), access, share_all, security, disposition, FILE_ATTRIBUTE_NORMAL, nullptr);
  if (handle == INVALID_HANDLE_VALUE) fail_with_last_error(path, "open");
  return {path, handle};
}

File standard_stream(DWORD which, const char* name) {
  HANDLE self = ::GetCurrentProcess(), copy = nullptr;
  if (!::DuplicateHandle(self, ::GetStdHandle(which), self, &copy, 0, FALSE, DUPLICATE_SAME_ACCESS)) {
    fail_with_last_error(name, "open");
  }
  return {name, copy};
}

OVERLAPPED position(std::uint64_t offset) {
  OVERLAPPED at{};
  at.Offset = static_cast<DWORD>(offset);
  at.OffsetHigh = static_cast<DWORD>(offset >> 32);
  return at;
}

/// False only when another holds the byte.
bool take_byte_lock(HANDLE file, std::uint64_t offset, DWORD flags) {
  OVERLAPPED at = position(offset);
  return ::LockFileEx(file, LOCKFILE_EXCLUSIVE_LOCK | flags, 0, 1, 0, &at) || ::GetLastError() != ERROR_LOCK_VIOLATION;
}

/// While this is set, the file goes when it is closed, even by the death of the process.
bool set_delete_on_close(const File& file, bool deletes) {
  FILE_DISPOSITION_INFO disposition{static_cast<BOOLEAN>(deletes)};
  return ::SetFileInformationByHandle(file.descriptor(), FileDispositionInfo, &disposition, sizeof disposition) != 0;
}

/// Its access control list; empty if there is no such file, or the file system has none.
std::vector<std::byte> permissions_of(const std::string& path) {
  const std::wstring name = system_path(path);
  DWORD bytes = 0;
  ::GetFileSecurityW(name.c_str(), DACL_SECURITY_INFORMATION, nullptr, 0, &bytes);
  std::vector<std::byte> list(bytes);
  if (!::GetFileSecurityW(name.c_str(), DACL_SECURITY_INFORMATION, list.data(), bytes, &bytes)) list.clear();
  return list;
}

void write_temporary(const std::string& path, const std::vector<std::string_view>& pieces,
                     std::vector<std::byte> permissions) {
  SECURITY_ATTRIBUTES security{sizeof security, permissions.empty() ? nullptr : permissions.data(), FALSE};
  File file = open_file(path, GENERIC_WRITE | DELETE, CREATE_NEW, &security);
  const bool would_go = set_delete_on_close(file, true);
  for (const std::string_view piece : pieces) file.write(piece);
  if (would_go && !set_delete_on_close(file, false)) fail_with_last_error(path, "write");
}

}  // namespace

File File::for_reading(const std::string& path) {
  if (is_folder(path)) fail(ErrorKind::invalid_file, "{}: is a folder, not a file", path);
  return open_file(path, GENERIC_READ, OPEN_EXISTING);
}

File File::standard_input() { return standard_stream(STD_INPUT_HANDLE, "standard input"); }

File File::for_appending(const std::string& path) {
  if (path == standard_output_path) return standard_stream(STD_OUTPUT_HANDLE, standard_output_path);
  if (kind_of(path) == FileKind::other) return open_file(path, GENERIC_WRITE, OPEN_EXISTING);
  return open_file(path, GENERIC_READ | GENERIC_WRITE, OPEN_ALWAYS);
}

File::~File() { ::CloseHandle(descriptor_); }

std::uint64_t File::size() const {
  LARGE_INTEGER size{};
  if (::GetFileType(descriptor_) != FILE_TYPE_DISK) return 0;
  if (!::GetFileSizeEx(descriptor_, &size)) fail_with_last_error(path_, "read");
  return size.QuadPart;
}

bool File::is_at_path() const {
  BY_HANDLE_FILE_INFORMATION opened{}, named{};
  const OwnedHandle other = open_existing(path_);
  return other && ::GetFileInformationByHandle(descriptor_, &opened) &&
         ::GetFileInformationByHandle(other.get(), &named) &&
         opened.dwVolumeSerialNumber == named.dwVolumeSerialNumber && opened.nFileIndexHigh == named.nFileIndexHigh &&
         opened.nFileIndexLow == named.nFileIndexLow;
}

void File::seek(std::uint64_t offset) {
  LARGE_INTEGER distance{};
  distance.QuadPart = static_cast<LONGLONG>(offset);
  if (!::SetFilePointerEx(descriptor_, distance, nullptr, FILE_BEGIN)) fail_with_last_error(path_, "read");
}

std::size_t File::read_some(char* to, std::size_t bytes) {
  DWORD count = 0;
  const bool worked =
      ::ReadFile(descriptor_, to, static_cast<DWORD>(std::min(bytes, most_bytes_at_once)), &count, nullptr);
  if (!worked && ::GetLastError() != ERROR_BROKEN_PIPE) fail_with_last_error(path_, "read");
  return count;
}

void File::write(std::string_view bytes) {
  const bool has_end = ::GetFileType(descriptor_) == FILE_TYPE_DISK;
  while (!bytes.empty()) {
    OVERLAPPED end = position(~std::uint64_t{0});
    DWORD count = static_cast<DWORD>(std::min(bytes.size(), most_bytes_at_once));
    if (!::WriteFile(descriptor_, bytes.data(), count, &count, has_end ? &end : nullptr)) {
      fail_with_last_error(path_, "write");
    }
    bytes.remove_prefix(count);
  }
}

void File::truncate(std::uint64_t bytes) {
  seek(bytes);
  if (!::SetEndOfFile(descriptor_)) fail_with_last_error(path_, "truncate");
}

void File::sync() {
  if (::GetFileType(descriptor_) == FILE_TYPE_DISK && !::FlushFileBuffers(descriptor_)) {
    fail_with_last_error(path_, "write");
  }
}

bool File::try_lock() { return take_byte_lock(descriptor_, 0, LOCKFILE_FAIL_IMMEDIATELY); }

bool File::try_lock_byte(std::uint64_t offset) {
  return take_byte_lock(descriptor_, first_lock_byte + offset, LOCKFILE_FAIL_IMMEDIATELY);
}

void File::lock_byte(std::uint64_t offset) { take_byte_lock(descriptor_, first_lock_byte + offset, 0); }

void File::unlock_byte(std::uint64_t offset) {
  OVERLAPPED at = position(first_lock_byte + offset);
  ::UnlockFileEx(descriptor_, 0, 1, 0, &at);
}

MappedFile::MappedFile(const std::string& path) {
  const File file = File::for_reading(path);
  const std::size_t size = file.size();
  if (size == 0) return;
  const OwnedHandle mapping(::CreateFileMappingW(file.descriptor(), nullptr, PAGE_READONLY, 0, 0, nullptr));
  const void* const start = mapping ? ::MapViewOfFile(mapping.get(), FILE_MAP_READ, 0, 0, size) : nullptr;
  if (start == nullptr) fail_with_last_error(path, "map");
  bytes_ = {static_cast<const char*>(start), size};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) ::UnmapViewOfFile(bytes_.data());
}

void MappedFile::release(std::string_view part) const {
  // Unlocking pages that are not locked takes them out of the working set.
  ::VirtualUnlock(const_cast<char*>(part.data()), part.size());
}

void write_file(const std::string& path, const std::vector<std::string_view>& pieces) {
  if (path == standard_output_path || kind_of(path) == FileKind::other) {
    File stream = File::for_appending(path);
    for (const std::string_view piece : pieces) stream.write(piece);
    return;
  }
  if (is_folder(path)) fail(ErrorKind::invalid_file, "{}: is a folder, not a file", path);
  const std::string target = follow_links(path), temporary = temporary_beside(target);
  try {
    write_temporary(temporary, pieces, permissions_of(target));
    rename_file(temporary, target);
  } catch (const Error& error) {
    remove_file(temporary);
    // The message starts with the temporary's name, which means nothing to the caller.
    throw Error(error.kind(), path + (error.what() + temporary.size()));
  }
}

}  // namespace pumice::platform
