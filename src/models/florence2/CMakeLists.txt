target_sources(pumice_florence2 PRIVATE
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
  settings_file.cpp
  sizing.cpp
  tasks.cpp
  vision.cpp
  vocabulary.cpp
  weight_names.cpp)
