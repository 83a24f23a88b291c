pumice_add_library(pumice_florence2
  answers.cpp
  bart.cpp
  checkpoint.cpp
  config.cpp
  engine.cpp
  graphs.cpp
  lora.cpp
  model.cpp
  search_settings.cpp
  sizing.cpp
  tasks.cpp
  vision.cpp
  vocabulary.cpp
  weight_names.cpp)
target_link_libraries(pumice_florence2 PUBLIC pumice::pumice pumice::hub pumice::image pumice::tokenizer)
