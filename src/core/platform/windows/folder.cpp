#include "core/platform/folder.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <optional>

#include "core/platform/path.h"
#include "core/platform/windows/win32.h"

namespace pumice::platform {
namespace {

/// Undoes `system_path`.
std::string plain_path(const std::wstring& path) {
  const std::string text = to_text(path);
  if (text.starts_with("//?/UNC/")) return "/" + text.substr(7);
  return text.starts_with("//?/") && text.find(':') == 5 ? text.substr(4) : text;
}

std::optional<BY_HANDLE_FILE_INFORMATION> information_on(const std::string& path) {
  BY_HANDLE_FILE_INFORMATION information{};
  const OwnedHandle file = open_existing(path);
  if (!file || !::GetFileInformationByHandle(file.get(), &information)) return std::nullopt;
  return information;
}

bool is_link(DWORD attributes) {
  return attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0;
}

FileKind kind_from_attributes(const std::string& path, DWORD attributes) {
  if (is_link(attributes)) {
    const auto target = information_on(path);
    attributes = target ? target->dwFileAttributes : INVALID_FILE_ATTRIBUTES;
  }
  if (attributes == INVALID_FILE_ATTRIBUTES) return FileKind::missing;
  return (attributes & FILE_ATTRIBUTE_DIRECTORY) != 0 ? FileKind::folder : FileKind::file;
}

/// Unlike MoveFileEx, this replaces a file that is open. It needs NTFS.
bool rename_over_open_file(const std::string& from, const std::wstring& to) {
  constexpr auto rename_with_flags = static_cast<FILE_INFO_BY_HANDLE_CLASS>(22);  // FileRenameInfoEx
  constexpr DWORD replace_as_posix_does = 3;  // FILE_RENAME_FLAG_REPLACE_IF_EXISTS and _POSIX_SEMANTICS
  const OwnedHandle file = open_existing(from, DELETE);
  const std::size_t name_bytes = to.size() * sizeof(wchar_t);
  FILE_RENAME_INFO header{};
  header.FileNameLength = static_cast<DWORD>(name_bytes);
  std::vector<std::byte> request(sizeof header + name_bytes);
  std::memcpy(request.data(), &header, sizeof header);
  std::memcpy(request.data(), &replace_as_posix_does, sizeof replace_as_posix_does);
  std::memcpy(request.data() + offsetof(FILE_RENAME_INFO, FileName), to.data(), name_bytes);
  return file && ::SetFileInformationByHandle(file.get(), rename_with_flags, request.data(),
                                              static_cast<DWORD>(request.size()));
}

}  // namespace

std::filesystem::path to_path(const std::string& path) { return widen(path); }

std::string to_text(const std::filesystem::path& path) {
  std::string text = narrow(path.native());
  std::ranges::replace(text, '\\', '/');
  return text;
}

std::string fold_case(const std::string& path) {
  std::wstring wide = widen(path);
  const int size = static_cast<int>(wide.size());
  ::LCMapStringW(LOCALE_INVARIANT, LCMAP_UPPERCASE, wide.data(), size, wide.data(), size);
  return narrow(wide);
}

FileKind kind_of(const std::string& path) {
  const std::wstring name = system_path(path);
  if (name.starts_with(LR"(\\.\)")) return FileKind::other;  // Asking a pipe would use up a connection.
  return kind_from_attributes(path, ::GetFileAttributesW(name.c_str()));
}

std::uint64_t size_of(const std::string& path) {
  const auto file = is_file(path) ? information_on(path) : std::nullopt;
  return file ? std::uint64_t{file->nFileSizeHigh} << 32 | file->nFileSizeLow : 0;
}

std::uint64_t modification_time(const std::string& path) {
  const auto file = information_on(path);
  return file ? std::uint64_t{file->ftLastWriteTime.dwHighDateTime} << 32 | file->ftLastWriteTime.dwLowDateTime : 0;
}

bool name_is_taken(const std::string& path) {
  return ::GetFileAttributesW(system_path(path).c_str()) != INVALID_FILE_ATTRIBUTES;
}

std::vector<FolderEntry> list_folder(const std::string& folder) {
  WIN32_FIND_DATAW found{};
  HANDLE search = ::FindFirstFileExW(system_path(folder + "/*").c_str(), FindExInfoBasic, &found, FindExSearchNameMatch,
                                     nullptr, FIND_FIRST_EX_LARGE_FETCH);
  if (search == INVALID_HANDLE_VALUE) {
    if (::GetLastError() == ERROR_FILE_NOT_FOUND) return {};  // An empty drive has not even ".".
    fail_with_last_error(folder, "list the folder");
  }
  const std::unique_ptr<void, decltype(&::FindClose)> owner(search, ::FindClose);
  std::vector<FolderEntry> entries;
  do {
    const std::string name = narrow(found.cFileName);
    if (name == "." || name == "..") continue;
    entries.push_back({name, kind_from_attributes(folder + "/" + name, found.dwFileAttributes)});
  } while (::FindNextFileW(search, &found));
  if (::GetLastError() != ERROR_NO_MORE_FILES) fail_with_last_error(folder, "list the folder");
  std::ranges::sort(entries, {}, &FolderEntry::name);
  return entries;
}

std::string absolute_path(const std::string& path) { return plain_path(system_path(path.empty() ? "." : path)); }

std::string real_path(const std::string& path) {
  std::string absolute = absolute_path(path);
  if (kind_of(absolute) == FileKind::other) return absolute;
  if (const OwnedHandle file = open_existing(absolute)) {
    const std::wstring real =
        returned_string([&](wchar_t* to, DWORD size) { return ::GetFinalPathNameByHandleW(file.get(), to, size, 0); });
    return real.empty() ? absolute : plain_path(real);  // Some drivers of virtual drives cannot say.
  }
  const std::filesystem::path missing = to_path(absolute);
  const std::string parent = to_text(missing.parent_path());
  if (parent.size() >= absolute.size() || parent.size() < 3) return absolute;
  return missing.has_filename() ? to_text(to_path(real_path(parent)) / missing.filename()) : real_path(parent);
}

std::string follow_links(const std::string& path) {
  return is_link(::GetFileAttributesW(system_path(path).c_str())) ? real_path(path) : path;
}

void make_parent_folders(const std::string& path) {
  const std::string folder = to_text(to_path(path).parent_path());
  if (folder.empty() || folder.size() >= path.size() || is_folder(folder) || kind_of(path) == FileKind::other) return;
  make_parent_folders(folder);
  if (::CreateDirectoryW(system_path(folder).c_str(), nullptr)) return;
  const DWORD code = ::GetLastError();
  if (is_folder(folder)) return;  // Another process made it.
  ::SetLastError(code);
  fail_with_last_error(folder, "create the folder");
}

void rename_file(const std::string& from, const std::string& to) {
  const std::wstring source = system_path(from), target = system_path(to);
  // Virus scanners and indexers hold a fresh file for a moment.
  for (DWORD wait_ms = 1; !::MoveFileExW(source.c_str(), target.c_str(), MOVEFILE_REPLACE_EXISTING); wait_ms *= 2) {
    const DWORD code = ::GetLastError();
    const bool is_held = code == ERROR_ACCESS_DENIED || code == ERROR_SHARING_VIOLATION;
    if (!is_held || wait_ms > 512) fail_with_last_error(from, "rename");
    if (rename_over_open_file(from, target)) return;
    ::Sleep(wait_ms);
  }
}

bool remove_file(const std::string& path) { return ::DeleteFileW(system_path(path).c_str()) != 0; }

bool copy_file(const std::string& from, const std::string& to) {
  return ::CopyFileW(system_path(from).c_str(), system_path(to).c_str(), FALSE) != 0;
}

bool link_file(const std::string& target, const std::string& link) {
  const std::string file = to_text(to_path(link).parent_path() / to_path(target));
  return ::CreateHardLinkW(system_path(link).c_str(), system_path(file).c_str(), nullptr) != 0;
}

}  // namespace pumice::platform
