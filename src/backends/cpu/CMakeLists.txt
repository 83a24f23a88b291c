find_package(hwy 1.0.3 REQUIRED)
target_link_libraries(pumice PRIVATE hwy::hwy)

set(inner_loops block.cpp fft_conv.cpp integers.cpp interpolate.cpp matmul_int8.cpp panels.cpp simd/simd.cpp)
target_sources(pumice PRIVATE
  ${inner_loops}
  arrays.cpp
  attention.cpp
  attention_backward.cpp
  attention_decode.cpp
  backend.cpp
  buffer.cpp
  constants.cpp
  conv.cpp
  conv_depthwise.cpp
  conv_planar.cpp
  conv_winograd.cpp
  cross_entropy.cpp
  cross_entropy_backward.cpp
  elementwise.cpp
  epilogue.cpp
  filter_gradient.cpp
  gemm.cpp
  matmul.cpp
  max_pool.cpp
  program.cpp
  ramps.cpp
  recurrence.cpp
  reduce.cpp
  rows.cpp
  search.cpp
  search_policy.cpp
  simd/features.cpp)

# The inner loops are optimised in every build type. simd.cpp is vectorised by hand, and gains nothing from -O3.
# It fuses a multiplication with an addition only where it says so, which keeps equal inputs giving equal results.
set_source_files_properties(${inner_loops} TARGET_DIRECTORY pumice PROPERTIES
  COMPILE_OPTIONS "${pumice_vectorised}" SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(simd/simd.cpp TARGET_DIRECTORY pumice PROPERTIES
  COMPILE_OPTIONS "${pumice_optimised};${pumice_unfused}")
# Under UBSan its unrolled loops take minutes to compile. ASan still checks them.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=[^ ]*undefined")
  set_property(SOURCE simd/simd.cpp TARGET_DIRECTORY pumice APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=undefined)
endif()
