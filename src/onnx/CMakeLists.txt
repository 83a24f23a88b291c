find_package(Protobuf REQUIRED)
find_package(ONNX CONFIG REQUIRED)

file(GLOB onnx_converters CONFIGURE_DEPENDS ops/*.cpp)
pumice_add_library(pumice_onnx
  call.cpp converters.cpp cut.cpp element_types.cpp fold.cpp idioms.cpp importer.cpp initializers.cpp inputs.cpp
  model.cpp parse.cpp session.cpp stages.cpp tensor_store.cpp type_rules.cpp typed.cpp ${onnx_converters})
target_link_libraries(pumice_onnx PUBLIC pumice::pumice PRIVATE onnx_proto)
set_source_files_properties(parse.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
