add_executable(pumice-onnx main.cpp)
target_link_libraries(pumice-onnx PRIVATE pumice::onnx pumice_cli)
