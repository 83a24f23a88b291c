# The networks alone, which the benchmark and the tests also use.
add_library(pumice_eegdm STATIC backbone.cpp classifier.cpp s4d.cpp sampler.cpp seeded_weights.cpp)
target_include_directories(pumice_eegdm PUBLIC ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(pumice_eegdm PUBLIC pumice::pumice)

add_executable(pumice-eegdm main.cpp)
target_link_libraries(pumice-eegdm PRIVATE pumice_eegdm pumice_cli)
