add_library(pumice_console STATIC $<IF:$<BOOL:${WIN32}>,windows.cpp,posix.cpp>)
target_include_directories(pumice_console PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})

# The manifest must be linked into each program itself. Only MSVC's linker takes one as it is.
if(MSVC)
  target_sources(pumice_console INTERFACE utf8.manifest)
elseif(WIN32)
  add_library(pumice_manifest OBJECT utf8.rc)
  target_sources(pumice_console INTERFACE $<TARGET_OBJECTS:pumice_manifest>)
endif()
