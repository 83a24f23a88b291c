# Shared in every build, since other languages load it at run time. In a static build it holds the other libraries.
pumice_add_library(pumice_c SHARED boundary.cpp device.cpp florence2.cpp image.cpp onnx.cpp)
target_link_libraries(pumice_c PRIVATE pumice::florence2 pumice::onnx)
target_compile_definitions(pumice_c PRIVATE PUMICE_VERSION="${PROJECT_VERSION}")
target_link_options(pumice_c PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--exclude-libs,ALL>)
set_property(TARGET pumice_c PROPERTY INTERFACE_COMPILE_FEATURES "")  # Its users need no C++.
