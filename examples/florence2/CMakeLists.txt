add_executable(pumice-florence2 checkpoint.cpp main.cpp options.cpp readable.cpp)
target_link_libraries(pumice-florence2 PRIVATE pumice::florence2 pumice_cli)
