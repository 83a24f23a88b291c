find_package(nlohmann_json 3.9 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(pumice_pcre2 REQUIRED IMPORTED_TARGET GLOBAL libpcre2-8)

pumice_add_library(pumice_tokenizer files.cpp merges.cpp tokenizer.cpp words.cpp)
target_link_libraries(pumice_tokenizer
  PUBLIC pumice::pumice
  PRIVATE PkgConfig::pumice_pcre2 $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
