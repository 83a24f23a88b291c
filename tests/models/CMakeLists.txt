add_library(pumice_model_cases STATIC cases.cpp scratch_checkpoint.cpp)
target_include_directories(pumice_model_cases PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(pumice_model_cases PUBLIC pumice::florence2 pumice_test_support)
target_compile_options(pumice_model_cases PUBLIC -O0)

pumice_add_test(models_test
  SOURCES answers_test.cpp checkpoint_test.cpp golden_test.cpp graph_test.cpp lora_test.cpp lora_tokens_test.cpp
          model_test.cpp pacing_test.cpp settings_test.cpp
  LIBRARIES pumice_model_cases)
target_sources(models_test PRIVATE dataset_test.cpp job_test.cpp stream_test.cpp)
# lavapipe would spend three quarters of the time optimising shaders that run once.
set_property(TEST models_test APPEND PROPERTY ENVIRONMENT GALLIVM_PERF=nopt)

add_executable(published_check published_check.cpp)
target_link_libraries(published_check PRIVATE pumice_model_cases)
