find_package(Protobuf REQUIRED)
find_package(ONNX CONFIG REQUIRED)

pumice_add_library(pumice_onnx
  call.cpp converters.cpp cut.cpp element_types.cpp fold.cpp idioms.cpp importer.cpp initializers.cpp inputs.cpp
  model.cpp parse.cpp session.cpp stages.cpp tensor_store.cpp type_rules.cpp typed.cpp
  ops/activation.cpp ops/arithmetic.cpp ops/attention.cpp ops/common.cpp ops/constant.cpp ops/convolution.cpp
  ops/einsum.cpp ops/gather.cpp ops/logic.cpp ops/loss.cpp ops/matrix.cpp ops/normalization.cpp ops/pooling.cpp
  ops/quantization.cpp ops/reduction.cpp ops/resize.cpp ops/scatter.cpp ops/shape.cpp ops/slicing.cpp ops/window.cpp)
target_link_libraries(pumice_onnx PUBLIC pumice::pumice PRIVATE onnx_proto)
set_source_files_properties(parse.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
