# A toolchain file for 64-bit Windows, with Debian's MinGW-w64. scripts/test-windows uses it.

set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc-posix)
set(CMAKE_CXX_COMPILER x86_64-w64-mingw32-g++-posix)
set(CMAKE_RC_COMPILER x86_64-w64-mingw32-windres)

# GNU's linker takes a minute over a unity batch, and Debian's GCC ignores -fuse-ld.
file(WRITE ${CMAKE_BINARY_DIR}/lld.specs "*linker:\nld.lld\n")
set(CMAKE_EXE_LINKER_FLAGS_INIT "-specs=\"${CMAKE_BINARY_DIR}/lld.specs\" -fno-use-linker-plugin")
set(CMAKE_SHARED_LINKER_FLAGS_INIT ${CMAKE_EXE_LINKER_FLAGS_INIT})

# The build's tools are this machine's, and its libraries lie in CMAKE_FIND_ROOT_PATH alone.
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
