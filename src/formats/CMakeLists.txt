find_package(nlohmann_json 3.9 REQUIRED)

target_sources(pumice PRIVATE json.cpp npy.cpp safetensors.cpp safetensors_file.cpp settings_file.cpp stored_type.cpp)
target_link_libraries(pumice PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
