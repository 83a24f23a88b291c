add_executable(pumice-onnx main.cpp model_file.cpp)
target_link_libraries(pumice-onnx PRIVATE pumice::onnx pumice::hub pumice_cli)
