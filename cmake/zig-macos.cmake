# A toolchain file that compiles for Apple silicon on Debian, and cannot link. scripts/check-macos uses it, and fills
# the build folder with Zig, which has Clang, libc++ and macOS's headers, and with the headers of our dependencies.

set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR arm64)
cmake_path(SET folder NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../build-macos)
set(CMAKE_CXX_COMPILER ${folder}/zig/ziglang/zig)
set(CMAKE_CXX_COMPILER_ARG1 c++)
# Without -c, CMake's first probe would link, for which Zig builds all of libc++.
set(CMAKE_CXX_FLAGS_INIT "-target aarch64-macos.13.3 -c -g0 -fno-sanitize=all -isystem ${folder}/include")
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(CMAKE_INSTALL_NAME_TOOL false)

# find_package is content with this machine's libraries. Their folders, which hold Linux's headers too, stay out.
set(CMAKE_LIBRARY_ARCHITECTURE ${PUMICE_HOST_ARCHITECTURE})
set(CMAKE_PROJECT_INCLUDE ${CMAKE_CURRENT_LIST_FILE})
list(APPEND CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES /usr/include /usr/include/${PUMICE_HOST_ARCHITECTURE})
set(CMAKE_INSTALL_LIBDIR lib CACHE PATH "")  # Zig refuses the probe from which CMake would work it out.
