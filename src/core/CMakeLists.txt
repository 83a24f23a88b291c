target_sources(pumice PRIVATE
  check.cpp
  convert.cpp
  dtype.cpp
  hash.cpp
  memory.cpp
  strided_copy.cpp
  tensor.cpp
  text.cpp
  thread_pool.cpp
  weights.cpp)
add_subdirectory(platform)

find_path(PUMICE_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
target_include_directories(pumice SYSTEM PRIVATE ${PUMICE_XXHASH_INCLUDE_DIR})
