#pragma once

#include <windows.h>

#include <memory>
#include <string>
#include <string_view>

namespace pumice::platform {

/// Between UTF-8 and UTF-16. What is neither becomes U+FFFD.
std::wstring widen(std::string_view text);
std::string narrow(std::wstring_view text);

/// The string from a call that takes a buffer and its size, and returns the length, or the size that it needs.
template <class Call>
std::wstring returned_string(const Call& call) {
  std::wstring text(MAX_PATH, L'\0');
  while (true) {
    const DWORD length = call(text.data(), static_cast<DWORD>(text.size()));
    const bool fits = length < text.size();
    text.resize(length + (fits ? 0 : 1));
    if (fits) return text;
  }
}

/// The path from the root, in the form that has no limit of 260 characters. A device's starts with \\.\ instead.
std::wstring system_path(const std::string& path);

/// `GetLastError` in words.
std::string last_error();
/// Throws it, as "PATH: cannot ACTION: reason".
[[noreturn]] void fail_with_last_error(const std::string& path, std::string_view action);

/// As on other systems, a file that we have open can be read, written, renamed and removed by others.
inline constexpr DWORD share_all = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

struct HandleCloser {
  void operator()(HANDLE handle) const { ::CloseHandle(handle); }
};
using OwnedHandle = std::unique_ptr<void, HandleCloser>;

/// A file or folder that exists, with links followed; else null. No `access` is enough to ask about it.
OwnedHandle open_existing(const std::string& path, DWORD access = 0);

}  // namespace pumice::platform
