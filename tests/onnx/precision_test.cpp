// What passes the range of f16, in files that declare f16 and in files that run in it.

#include <algorithm>
#include <cmath>

#include "onnx/cases.h"
#include "onnx/models.h"

namespace pumice::onnx::writer {
namespace {

class OnnxPrecision : public test::DeviceTest {
 protected:
  /// Against PyTorch's answer in f32. tools/onnx/make_fixtures.py writes the cases.
  static std::string check_exported(const std::string& name, Precision precision) {
    return check_case(load_case("tests/data/onnx_f16/" + name), device(), {.relative = 4e-3, .absolute = 4e-3},
                      precision);
  }
};
PUMICE_TEST_ON_DEVICES(OnnxPrecision, one_tier_of_each_device());

TEST_P(OnnxPrecision, CumSumAfterAConvolutionRunsInF32) {
  constexpr int length = 24'000;
  const Bytes graph = input("x", f32, {"1", "1", std::to_string(length)}) +
                      initializer("w", f32, {1, 1, 1}, raw_data(bytes_of(Floats{2}))) + integers("axis", {2}) +
                      node("Conv", {"x", "w"}, {"pitch"}) + node("CumSum", {"pitch", "axis"}, {"y"}) + output("y");
  const NamedTensors inputs{{"x", Tensor({1, 1, length}, Floats(length, 100.5))}};
  const Floats sums = run_on(device(), parse(graph), inputs, Precision::f16).at("y").to_vector<float>();
  for (int i = 0; i < length; ++i) ASSERT_EQ(sums[i], 201 * (i + 1)) << i;
}

TEST_P(OnnxPrecision, BatchNormalizationKeepsItsStatisticsInF32) {
  const Bytes graph =
      input("x", f16, {"2", "3"}) + floats("gain", {1, 1, 1}) + floats("bias", {0, 0, 0}) +
      floats("mean", {0, 0, 1000.25}) + floats("variance", {250'000, 1e-8F, 0.0625}) +
      node("BatchNormalization", {"x", "gain", "bias", "mean", "variance"}, {"y"}, real_attribute("epsilon", 1e-12F)) +
      output("y");
  const NamedTensors inputs{{"x", Tensor({2, 3}, {500, 0x1p-13F, 1000, -1000, -0x1p-12F, 1001})}};
  const Floats expected{1, 1e4F * 0x1p-13F, -1, -2, -1e4F * 0x1p-12F, 3};
  for (const Precision precision : {Precision::f32, Precision::f16}) {
    const Floats y = run_on(device(), parse(graph), inputs, precision).at("y").to_vector<float>();
    for (std::size_t i = 0; i < y.size(); ++i) EXPECT_NEAR(y[i], expected[i], 2e-3) << i;
  }
}

TEST_P(OnnxPrecision, SpelledOutNormsOfAnF16FileDoNotOverflow) {
  for (const Precision precision : {Precision::f32, Precision::f16}) {
    EXPECT_EQ(check_exported("norms_opset14", precision), "") << to_string(precision);
    EXPECT_EQ(check_exported("norms_dynamo_opset18", precision), "") << to_string(precision);
  }
}

TEST_P(OnnxPrecision, AdditiveMasksRunInF16) {
  for (const char* name : {"mask_of_f16_lowest", "mask_of_f32_lowest"}) {
    EXPECT_EQ(check_exported(name, Precision::f16), "") << name;
  }
}

/// The dtypes of the matmuls that a backend gets for an exported case.
std::vector<DType> product_dtypes(const std::string& name, Precision precision) {
  const Model source("tests/data/onnx_f16/" + name + "/model.onnx");
  const Executable program =
      compile(source.graph(), Parameters(test::reference_device(), source.weights()), {.precision = precision});
  std::vector<DType> dtypes;
  for (const Node& each : program.graph().nodes()) {
    if (each.op() == "matmul") dtypes.push_back(each.output().dtype());
  }
  return dtypes;
}

TEST(OnnxProducts, StayInF16AroundMasksAndNorms) {
  EXPECT_EQ(product_dtypes("mask_of_f16_lowest", Precision::f16), std::vector(4, DType::f16));
  EXPECT_EQ(product_dtypes("mask_of_f32_lowest", Precision::f16), std::vector(4, DType::f16));
  EXPECT_EQ(product_dtypes("norms_opset14", Precision::f32), std::vector(1, DType::f16));
}

TEST(OnnxWidening, TheFactorsOfASquareMayBeTwoTensors) {
  const Bytes graph = input("x", f16, {"2"}) + node("Abs", {"x"}, {"a"}) + node("Abs", {"x"}, {"b"}) +
                      node("Mul", {"a", "b"}, {"square"}) + node("Sqrt", {"square"}, {"y"}) + output("y");
  for (const Precision precision : {Precision::f32, Precision::f16}) {
    const Tensor y =
        run_on(test::reference_device(), parse(graph), {{"x", Tensor({2}, {400, -500})}}, precision).at("y");
    EXPECT_EQ(y.dtype(), DType::f16);
    EXPECT_EQ(y.to_vector<float>(), (Floats{400, 500}));
  }
}

}  // namespace
}  // namespace pumice::onnx::writer
