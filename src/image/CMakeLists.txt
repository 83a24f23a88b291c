find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(TIFF REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(pumice_webp REQUIRED IMPORTED_TARGET GLOBAL libwebpdemux libwebp)

pumice_add_library(pumice_image
  bmp.cpp
  decode.cpp
  image.cpp
  jpeg.cpp
  notice.cpp
  orientation.cpp
  png.cpp
  png_writer.cpp
  resize.cpp
  tiff.cpp
  tiff_file.cpp
  webp.cpp)
target_link_libraries(pumice_image PUBLIC pumice::pumice PRIVATE JPEG::JPEG PNG::PNG TIFF::TIFF PkgConfig::pumice_webp)
# The blend needs the vectoriser, and a fused multiply-add could round a weight otherwise than Pillow does.
set_source_files_properties(resize.cpp PROPERTIES COMPILE_OPTIONS "${pumice_vectorised};${pumice_unfused}")
