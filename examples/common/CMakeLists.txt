find_package(CLI11 REQUIRED)

# What the bundled binaries share. Include its headers as "common/NAME.h".
add_library(pumice_cli STATIC command_line.cpp device_flags.cpp progress.cpp)
target_include_directories(pumice_cli PUBLIC ${PROJECT_SOURCE_DIR}/examples)
target_compile_definitions(pumice_cli PRIVATE PUMICE_VERSION="${PROJECT_VERSION}")
target_link_libraries(pumice_cli PUBLIC pumice::pumice pumice_console fmt::fmt PRIVATE CLI11::CLI11)
# Parsing flags takes no time, and optimising CLI11 takes a lot.
target_compile_options(pumice_cli PRIVATE ${pumice_unoptimised})
