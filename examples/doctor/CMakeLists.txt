add_executable(pumice-doctor checks.cpp main.cpp report.cpp timings.cpp)
target_compile_definitions(pumice-doctor PRIVATE
  PUMICE_VERSION="${PROJECT_VERSION}" PUMICE_SYSTEM="${CMAKE_SYSTEM_NAME} ${CMAKE_SYSTEM_PROCESSOR}")
target_link_libraries(pumice-doctor PRIVATE pumice_cli)
