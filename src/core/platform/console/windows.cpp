#include <fcntl.h>
#include <io.h>
#include <windows.h>

#include <cstdio>
#include <cstdlib>
#include <initializer_list>

#include "console.h"

namespace pumice::console {
namespace {

/// The console outlives the program, so it gets back what it had.
struct {
  UINT code_page = 0;
  DWORD mode = 0;
} found;

void restore_console() {
  if (found.code_page != 0) ::SetConsoleOutputCP(found.code_page);
  if (found.mode != 0) ::SetConsoleMode(::GetStdHandle(STD_ERROR_HANDLE), found.mode);
}

/// Windows' own handler stops the other threads wherever they are, and then runs each DLL's clean-up, which can wait
/// for one of them for ever.
BOOL WINAPI end_at_once(DWORD /*event*/) {
  restore_console();
  return ::TerminateProcess(::GetCurrentProcess(), STATUS_CONTROL_C_EXIT);
}

}  // namespace

void prepare() {
  for (std::FILE* stream : {stdin, stdout, stderr}) {
    if (::_fileno(stream) >= 0) ::_setmode(::_fileno(stream), _O_BINARY);
  }
  // Unbuffered, a stream may write byte by byte, and a console then cannot join the bytes of one character.
  for (std::FILE* stream : {stdout, stderr}) {
    if (::_fileno(stream) >= 0 && ::_isatty(::_fileno(stream)) != 0) std::setvbuf(stream, nullptr, _IOFBF, 1 << 16);
  }
  found.code_page = ::GetConsoleOutputCP();
  ::SetConsoleOutputCP(CP_UTF8);
  if (HANDLE errors = ::GetStdHandle(STD_ERROR_HANDLE); ::GetConsoleMode(errors, &found.mode)) {
    ::SetConsoleMode(errors, found.mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
  }
  std::atexit(restore_console);
  ::SetConsoleCtrlHandler(end_at_once, TRUE);
}

bool output_is_closed() { return ::GetFileType(::GetStdHandle(STD_OUTPUT_HANDLE)) == FILE_TYPE_UNKNOWN; }

std::size_t terminal_columns() {
  HANDLE errors = ::GetStdHandle(STD_ERROR_HANDLE);
  DWORD mode = 0;
  CONSOLE_SCREEN_BUFFER_INFO screen{};
  const bool obeys = ::GetConsoleMode(errors, &mode) && (mode & ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0;
  return obeys && ::GetConsoleScreenBufferInfo(errors, &screen) ? screen.dwSize.X : 0;
}

}  // namespace pumice::console
