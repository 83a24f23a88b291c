set(PUMICE_ONNX_NODE_TESTS ${PROJECT_SOURCE_DIR}/.venv/onnx-1.21/onnx/backend/test/data/node
  CACHE PATH "The node tests inside the onnx 1.21 Python package")

pumice_add_test(onnx_test
  SOURCES
    binary_test.cpp cases.cpp element_types_test.cpp exported_test.cpp files_test.cpp import_test.cpp node_test.cpp
    precision_test.cpp semantics_test.cpp session_test.cpp writer.cpp
  LIBRARIES pumice::onnx pumice_test_support)
add_dependencies(onnx_test pumice-onnx)
target_compile_definitions(onnx_test PRIVATE
  PUMICE_ONNX_BINARY="$<TARGET_FILE:pumice-onnx>"
  PUMICE_ONNX_FRESH_TABLE="${PROJECT_BINARY_DIR}/onnx-ops.md"
  PUMICE_ONNX_NODE_TESTS="${PUMICE_ONNX_NODE_TESTS}"
  PUMICE_ONNX_SCRATCH="${CMAKE_CURRENT_BINARY_DIR}/scratch")
