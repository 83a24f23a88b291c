add_executable(pumice-bench main.cpp bench.cpp)
target_include_directories(pumice-bench PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(pumice-bench PRIVATE pumice_cli)

set(suites "")
# add_suite(NAME [SOURCES ...] [LIBRARIES ...]): NAME.cpp defines bench::run_NAME.
macro(add_suite name)
  cmake_parse_arguments(SUITE "" "" "SOURCES;LIBRARIES" ${ARGN})
  target_sources(pumice-bench PRIVATE ${name}.cpp ${SUITE_SOURCES})
  target_link_libraries(pumice-bench PRIVATE ${SUITE_LIBRARIES})
  string(TOUPPER ${name} upper_name)
  set_property(SOURCE main.cpp APPEND PROPERTY COMPILE_DEFINITIONS PUMICE_BENCH_${upper_name})
  list(APPEND suites ${name})
endmacro()

if(TARGET pumice_florence2)
  add_suite(florence2 LIBRARIES pumice::florence2)
  add_suite(stream)
endif()
add_suite(gemm)
add_suite(growth)
add_suite(kernels)
add_suite(usleep LIBRARIES pumice_usleep)
if(PUMICE_VULKAN AND NOT BUILD_SHARED_LIBS)  # These reach into the backend.
  add_suite(tiles)
  set_source_files_properties(growth.cpp tiles.cpp PROPERTIES
    INCLUDE_DIRECTORIES "${pumice_vulkan_includes}" COMPILE_DEFINITIONS "${pumice_vulkan_definitions}")
  set_property(SOURCE growth.cpp APPEND PROPERTY COMPILE_DEFINITIONS PUMICE_BENCH_VULKAN_PLANS)
endif()

list(JOIN suites ", " suites)
set_property(SOURCE main.cpp APPEND PROPERTY COMPILE_DEFINITIONS PUMICE_BENCH_SUITES="${suites}")
