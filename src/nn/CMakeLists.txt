target_sources(pumice PRIVATE
  adapter.cpp
  attention.cpp
  layers.cpp
  lora.cpp
  lora_config.cpp
  scope.cpp
  weight_change.cpp
  wrappers.cpp)
