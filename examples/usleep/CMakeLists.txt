# The network alone, which the benchmark and the tests also use.
add_library(pumice_usleep STATIC network.cpp recording.cpp)
target_include_directories(pumice_usleep PUBLIC ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(pumice_usleep PUBLIC pumice::pumice)

add_executable(pumice-usleep main.cpp)
target_link_libraries(pumice-usleep PRIVATE pumice_usleep pumice_cli)
