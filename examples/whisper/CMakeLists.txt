find_package(nlohmann_json 3.9 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(pumice_audio IMPORTED_TARGET sndfile soxr)
if(NOT pumice_audio_FOUND)
  message(STATUS "Not building pumice-whisper, which needs libsndfile and libsoxr")
  return()
endif()

# The model alone, which the benchmark also uses.
add_library(pumice_whisper STATIC config.cpp network.cpp spectrogram.cpp transcriber.cpp)
target_include_directories(pumice_whisper PUBLIC ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(pumice_whisper PUBLIC pumice::tokenizer PRIVATE nlohmann_json::nlohmann_json)
target_compile_options(pumice_whisper PRIVATE ${pumice_unoptimised})  # It builds graphs; the library does the work.

add_executable(pumice-whisper audio.cpp main.cpp)
target_link_libraries(pumice-whisper PRIVATE pumice_whisper pumice_cli pumice::hub PkgConfig::pumice_audio)
