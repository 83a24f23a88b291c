#include "core/platform/windows/win32.h"

#include <array>

#include "core/check.h"

namespace pumice::platform {

std::wstring widen(std::string_view text) {
  std::wstring wide(text.size(), L'\0');
  wide.resize(::MultiByteToWideChar(CP_UTF8, 0, text.data(), static_cast<int>(text.size()), wide.data(),
                                    static_cast<int>(wide.size())));
  return wide;
}

std::string narrow(std::wstring_view text) {
  std::string bytes(3 * text.size(), '\0');
  bytes.resize(::WideCharToMultiByte(CP_UTF8, 0, text.data(), static_cast<int>(text.size()), bytes.data(),
                                     static_cast<int>(bytes.size()), nullptr, nullptr));
  return bytes;
}

std::wstring system_path(const std::string& path) {
  const std::wstring given = widen(path);
  const std::wstring full =
      returned_string([&](wchar_t* to, DWORD size) { return ::GetFullPathNameW(given.c_str(), size, to, nullptr); });
  if (full.empty() || full.starts_with(LR"(\\?\)") || full.starts_with(LR"(\\.\)")) return full;
  return full.starts_with(LR"(\\)") ? LR"(\\?\UNC)" + full.substr(1) : LR"(\\?\)" + full;
}

std::string last_error() {
  const DWORD code = ::GetLastError();
  std::array<wchar_t, 512> words{};
  const DWORD length = ::FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, nullptr, code, 0,
                                        words.data(), static_cast<DWORD>(words.size()), nullptr);
  const std::string text = narrow({words.data(), length});
  return text.empty() ? fmt::format("error {}", code) : text.substr(0, text.find_last_not_of(". \r\n") + 1);
}

void fail_with_last_error(const std::string& path, std::string_view action) {
  const DWORD code = ::GetLastError();
  const bool is_memory = code == ERROR_NOT_ENOUGH_MEMORY || code == ERROR_OUTOFMEMORY || code == ERROR_COMMITMENT_LIMIT;
  fail(is_memory ? ErrorKind::out_of_memory : ErrorKind::invalid_file, "{}: cannot {}: {}", path, action, last_error());
}

OwnedHandle open_existing(const std::string& path, DWORD access) {
  HANDLE handle = ::CreateFileW(system_path(path).c_str(), access, share_all, nullptr, OPEN_EXISTING,
                                FILE_FLAG_BACKUP_SEMANTICS, nullptr);
  return OwnedHandle(handle == INVALID_HANDLE_VALUE ? nullptr : handle);
}

}  // namespace pumice::platform
