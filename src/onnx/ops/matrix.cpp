#include <pumice/array_ops.h>

#include "onnx/ops/common.h"

namespace pumice::onnx {
namespace {

Values convert_mat_mul(Call& call) { return {matmul(float_input(call, 0), float_input(call, 1))}; }

Value gemm_operand(Call& call, int index, const char* transposed) {
  const Value matrix = float_input(call, index);
  PUMICE_CHECK(matrix.rank() == 2, "operand {} must be a matrix, but it is {}", index, to_string(matrix.shape()));
  return call.flag(transposed) ? transpose(matrix, 0, 1) : matrix;
}

Value scaled_by(const Value& x, double factor) { return factor == 1 ? x : x * factor; }

Values convert_gemm(Call& call) {
  const Value y =
      scaled_by(matmul(gemm_operand(call, 0, "transA"), gemm_operand(call, 1, "transB")), call.real("alpha", 1));
  const Value addend = call.optional_input(2);
  const double beta = call.real("beta", 1);
  return {addend && beta != 0 ? y + broadcast_to(scaled_by(addend, beta), y.shape()) : y};
}

Values convert_einsum(Call& call) { return {einsum(call.require<std::string>("equation"), call.all_inputs())}; }

}  // namespace

Converters matrix_converters() {
  return {{"Einsum", convert_einsum}, {"Gemm", convert_gemm}, {"MatMul", convert_mat_mul}};
}

}  // namespace pumice::onnx
