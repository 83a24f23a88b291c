# The flags that differ between compilers. The variables are for a target's or a source's own options.

if(MSVC)
  # The standard's preprocessor is for __VA_OPT__. The warnings left out are for narrowing, which GCC's -Wextra allows
  # too, for standard types in an exported class, and for GCC's attributes and pragmas.
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:/permissive-;/Zc:preprocessor;/utf-8;/bigobj;/W3>"
    "$<$<COMPILE_LANGUAGE:CXX>:/wd4018;/wd4244;/wd4267;/wd4305;/wd4251;/wd4275;/wd4068;/wd5030>"
    $<$<BOOL:${PUMICE_WERROR}>:/WX>)
  add_compile_definitions(_CRT_SECURE_NO_WARNINGS)
  # Its debug builds cannot be optimised in part, and it fuses no multiplication unless it is asked to.
  set(pumice_unoptimised /Od)
else()
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers>")
  if(PUMICE_WERROR)
    add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Werror>)
  endif()
  set(pumice_unoptimised -O0)
  set(pumice_optimised -O2)
  set(pumice_vectorised -O3)
  set(pumice_unfused -ffp-contract=off)
endif()

# Above -O1, g++ 12 warns falsely inside std::string and std::vector.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13
   AND NOT CMAKE_CXX_FLAGS_RELEASE STREQUAL -O1)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict;-Wno-free-nonheap-object>")
endif()

if(WIN32)
  # curl's header includes windows.h.
  add_compile_definitions(NOMINMAX WIN32_LEAN_AND_MEAN)
endif()
if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC spills AVX registers with aligned moves, but on Windows does not align the stack for them: its bug 54412.
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wa,-muse-unaligned-vector-move,-mbig-obj;-fno-keep-inline-dllexport>")
endif()
