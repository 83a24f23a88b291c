target_sources(pumice PRIVATE backend.cpp compile.cpp device.cpp device_tensor.cpp profile.cpp registry.cpp session.cpp
  weight_cache.cpp)
