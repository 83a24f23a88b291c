if(NOT PUMICE_FLORENCE2)
  return()
endif()

find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)
find_package(Freetype)

add_executable(pumice-florence2
  built_in_font.cpp
  canvas.cpp
  checkpoint.cpp
  draw.cpp
  file_id.cpp
  file_kinds.cpp
  font.cpp
  format.cpp
  inputs.cpp
  journal.cpp
  main.cpp
  options.cpp
  picture_file.cpp
  pipeline.cpp
  progress.cpp
  resume.cpp
  workers.cpp)
target_include_directories(pumice-florence2 PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(pumice-florence2 PRIVATE
  pumice::florence2 pumice_cli nlohmann_json::nlohmann_json Threads::Threads ZLIB::ZLIB)
# Without FreeType, labels are drawn in a built-in ASCII font.
target_compile_definitions(pumice-florence2 PRIVATE PUMICE_FREETYPE=$<BOOL:${FREETYPE_FOUND}>)
if(FREETYPE_FOUND)
  target_link_libraries(pumice-florence2 PRIVATE Freetype::Freetype)
endif()
