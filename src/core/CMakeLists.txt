target_sources(pumice PRIVATE
  check.cpp
  convert.cpp
  dtype.cpp
  fork.cpp
  hash.cpp
  memory.cpp
  platform/file.cpp
  strided_copy.cpp
  tensor.cpp
  thread_pool.cpp
  weights.cpp)

find_path(PUMICE_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
target_include_directories(pumice SYSTEM PRIVATE ${PUMICE_XXHASH_INCLUDE_DIR})
