// Corners of the ops that ONNX's node tests leave out. The expected values are arithmetic.

#include "onnx/models.h"

namespace pumice::onnx::writer {
namespace {

Bytes float_array(const std::string& name, const Shape& shape, const Floats& values) {
  return initializer(name, f32, shape, raw_data(bytes_of(values)));
}

TEST(OnnxResize, AScaleIsNotASize) {
  const Bytes ramp = floats("x", {0, 1, 2, 3, 4, 5, 6}) + floats("scale", {1.5}) + integers("size", {10}) + output("y");
  const Bytes linear = text_attribute("mode", "linear");
  const Floats scaled = run(parse(ramp + node("Resize", {"x", "", "scale"}, {"y"}, linear)));
  const Floats sized = run(parse(ramp + node("Resize", {"x", "", "", "size"}, {"y"}, linear)));
  ASSERT_EQ(scaled.size(), 10);
  ASSERT_EQ(sized.size(), 10);
  EXPECT_FLOAT_EQ(scaled[1], 0.5F);
  EXPECT_FLOAT_EQ(scaled[2], 7.0F / 6);
  EXPECT_FLOAT_EQ(sized[1], 0.55F);
  EXPECT_FLOAT_EQ(sized[2], 1.25F);
}

TEST(OnnxSoftmax, SpansTheTrailingAxesBeforeOpset13) {
  const Bytes graph = float_array("x", {1, 2, 2}, {0, 0, 0, 0}) +
                      node("Softmax", {"x"}, {"y"}, integer_attribute("axis", 1)) + output("y");
  EXPECT_EQ(run(parse(graph, 12)), Floats(4, 0.25));
  EXPECT_EQ(run(parse(graph, 13)), Floats(4, 0.5));
}

TEST(OnnxConvTranspose, EntriesThatNoTapReachesHoldTheBias) {
  const Bytes graph = float_array("x", {1, 1, 2}, {1, 2}) + float_array("w", {1, 1, 2}, {1, 10}) + floats("b", {0.5}) +
                      node("ConvTranspose", {"x", "w", "b"}, {"y"}, integers_attribute("output_shape", {5})) +
                      output("y");
  EXPECT_EQ(run(parse(graph)), (Floats{1.5, 12.5, 20.5, 0.5, 0.5}));
}

TEST(OnnxPow, OfIntegersIsExact) {
  // 3^39 needs 62 bits; subtracting it leaves what a float can show.
  const Bytes graph = integers("base", {3, -1, 2, 0}) + integers("exponent", {39, 1001, -1, 0}) +
                      integers("known", {4052555153018976267, 0, 0, 0}) + node("Pow", {"base", "exponent"}, {"power"}) +
                      node("Sub", {"power", "known"}, {"y"}) + output("y");
  EXPECT_EQ(run(parse(graph)), (Floats{0, -1, 0, 1}));
}

TEST(OnnxIndices, ThatAreKnownAtImportAreChecked) {
  const Bytes table = floats("x", {1, 2}) + initializer("i", i64, {1, 1}, raw_data(bytes_of(Shape{2}))) +
                      floats("u", {7}) + output("y");
  EXPECT_TRUE(is_refused(table + node("Gather", {"x", "i"}, {"y"}), ErrorKind::invalid_argument, "out of range"));
  EXPECT_TRUE(
      is_refused(table + node("ScatterND", {"x", "i", "u"}, {"y"}), ErrorKind::invalid_argument, "out of range"));
}

}  // namespace
}  // namespace pumice::onnx::writer
