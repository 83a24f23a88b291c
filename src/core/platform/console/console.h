#pragma once

// What a program needs of the system, beyond the standard library. It is no part of the library, which never prints.
// On Windows, linking it also makes `argv`, the environment and narrow file names UTF-8.

#include <cstddef>

namespace pumice::console {

/// Call it first. The standard streams then carry bytes unchanged, a terminal reads them as UTF-8, and Ctrl-C ends the
/// process at once. No file opened later takes the place of a closed stream, and writing to a closed output still
/// fails. On Windows a terminal shows nothing until its stream is flushed.
void prepare();

bool output_is_closed();

/// The width of standard error, if that is a terminal which obeys escape sequences; else 0.
std::size_t terminal_columns();

}  // namespace pumice::console
