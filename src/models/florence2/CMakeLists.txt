find_package(nlohmann_json 3.9 REQUIRED)

pumice_add_library(pumice_florence2
  answers.cpp
  bart.cpp
  checkpoint.cpp
  config.cpp
  engine.cpp
  graphs.cpp
  lora.cpp
  lora_config.cpp
  model.cpp
  network.cpp
  search_settings.cpp
  settings_file.cpp
  sizing.cpp
  tasks.cpp
  vision.cpp
  vocabulary.cpp
  weight_change.cpp
  weight_names.cpp)
target_link_libraries(pumice_florence2
  PUBLIC pumice::pumice pumice::hub pumice::image pumice::tokenizer
  PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
