target_sources(pumice PRIVATE
  check.cpp
  convert.cpp
  dtype.cpp
  hash.cpp
  memory.cpp
  strided_copy.cpp
  tensor.cpp
  thread_pool.cpp
  weights.cpp)
