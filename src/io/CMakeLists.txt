find_package(nlohmann_json 3.9 REQUIRED)

target_sources(pumice PRIVATE
  file.cpp
  json.cpp
  npy.cpp
  safetensors.cpp
  safetensors_file.cpp
  stored_type.cpp)
target_link_libraries(pumice PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

if(NOT PUMICE_FLORENCE2)
  return()
endif()

find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(TIFF REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(pumice_webp REQUIRED IMPORTED_TARGET GLOBAL libwebpdemux libwebp)
pkg_check_modules(pumice_pcre2 REQUIRED IMPORTED_TARGET GLOBAL libpcre2-8)

pumice_add_library(pumice_florence2
  hub/cache.cpp
  hub/download.cpp
  hub/settings.cpp
  image/bmp.cpp
  image/decode.cpp
  image/image.cpp
  image/jpeg.cpp
  image/notice.cpp
  image/orientation.cpp
  image/png.cpp
  image/png_writer.cpp
  image/resize.cpp
  image/tiff.cpp
  image/tiff_file.cpp
  image/webp.cpp
  ../text/tokenizer.cpp
  ../text/tokenizer_files.cpp
  ../text/tokenizer_merges.cpp
  ../text/tokenizer_words.cpp)
target_link_libraries(pumice_florence2
  PUBLIC pumice::pumice
  PRIVATE JPEG::JPEG PNG::PNG TIFF::TIFF PkgConfig::pumice_webp PkgConfig::pumice_pcre2
          $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
target_compile_definitions(pumice_florence2 PRIVATE PUMICE_HUB=$<BOOL:${PUMICE_HUB}>)
# The blend needs the vectoriser, and a fused multiply-add could round a weight otherwise than Pillow does.
set_source_files_properties(image/resize.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=off")

if(PUMICE_HUB)
  find_package(CURL 7.62 REQUIRED)
  find_package(OpenSSL REQUIRED COMPONENTS Crypto)
  target_sources(pumice_florence2 PRIVATE hub/blob.cpp hub/http.cpp hub/partial_blob.cpp hub/remote.cpp hub/retry.cpp)
  target_link_libraries(pumice_florence2 PRIVATE CURL::libcurl OpenSSL::Crypto)
endif()
