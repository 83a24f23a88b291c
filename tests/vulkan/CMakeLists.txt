add_library(pumice_vulkan_application STATIC application.cpp)
target_include_directories(pumice_vulkan_application PUBLIC ${pumice_vulkan_includes})
target_compile_definitions(pumice_vulkan_application PUBLIC VK_NO_PROTOTYPES ${pumice_vulkan_definitions})
target_compile_options(pumice_vulkan_application PRIVATE -O0)
target_link_libraries(pumice_vulkan_application PUBLIC pumice_test_support ${CMAKE_DL_LIBS})

pumice_add_test(vulkan_test
  SOURCES
    cache_test.cpp
    faults_test.cpp
    int8_test.cpp interop_test.cpp
    memory_test.cpp
    relay_test.cpp
    visible_gpu_test.cpp
  LIBRARIES pumice_vulkan_application)
add_library(fake_cuda MODULE fake_cuda.cpp)
target_include_directories(fake_cuda PRIVATE ${PROJECT_SOURCE_DIR}/include)
add_dependencies(vulkan_test fake_cuda)
target_compile_definitions(vulkan_test PRIVATE FAKE_CUDA="$<TARGET_FILE:fake_cuda>")

# A layer that makes any driver lie. Its manifest lies beside it.
set(liar_folder ${PROJECT_BINARY_DIR}/lying-layer)
add_library(lying_layer MODULE lying_layer.cpp)
target_include_directories(lying_layer PRIVATE ${pumice_vulkan_includes} ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(lying_layer PRIVATE VK_NO_PROTOTYPES ${pumice_vulkan_definitions})
target_compile_options(lying_layer PRIVATE ${pumice_unoptimised})
set_target_properties(lying_layer PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${liar_folder})
configure_file(lying_layer.json ${liar_folder}/lying_layer.json COPYONLY)

pumice_add_test(vulkan_self_check_test SOURCES self_check_test.cpp LIBRARIES pumice_vulkan_application)
target_compile_definitions(vulkan_self_check_test PRIVATE LYING_LAYER_FOLDER="${liar_folder}")
add_dependencies(vulkan_self_check_test lying_layer)

# A binary of its own, because it replaces operator new.
pumice_add_test(vulkan_allocation_test
  SOURCES allocation_test.cpp ../faults/failing_new.cpp
  LIBRARIES pumice_vulkan_application)

if(TARGET host_device)
  add_test(NAME example_host_device COMMAND host_device)
  set_tests_properties(example_host_device PROPERTIES PASS_REGULAR_EXPRESSION "^3 5 7 9 on ")
endif()

if(TARGET pumice_florence2 AND NOT BUILD_SHARED_LIBS)  # It reaches into the backend, and needs no device.
  pumice_add_test(vulkan_plan_test
    SOURCES ordering_test.cpp plan_test.cpp training_plan_test.cpp
    LIBRARIES pumice::florence2)
  target_include_directories(vulkan_plan_test PRIVATE ${pumice_vulkan_includes})
  target_compile_definitions(vulkan_plan_test PRIVATE ${pumice_vulkan_definitions})

  # scripts/test-gpus builds and runs this.
  add_executable(gpu_check EXCLUDE_FROM_ALL
    gpu_fit_check.cpp gpu_shapes_check.cpp ../ops/case_graph.cpp ../ops/guarded_run.cpp)
  target_include_directories(gpu_check PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(gpu_check PRIVATE ${pumice_unoptimised})
  target_link_libraries(gpu_check PRIVATE pumice_vulkan_application pumice::florence2 fmt::fmt GTest::gtest_main)
endif()
