#include <pumice/onnx.h>

pumice::Graph import_graph(const char* file) { return pumice::onnx::Model(file).graph(); }
