// Corners of the ops that ONNX's node tests leave out. The expected values are arithmetic.

#include <numeric>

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

TEST(OnnxAttention, AHiddenKeyHasNoWeight) {
  const Bytes graph = float_array("q", {1, 1, 2, 1}, {0, 0}) + float_array("v", {1, 1, 2, 1}, {3, 5}) +
                      initializer("mask", boolean, {2, 2}, raw_data({0, 0, 0, 1})) + output("y");
  for (const Bytes& attributes : {Bytes(), real_attribute("softcap", 2)}) {
    EXPECT_EQ(run(parse(graph + node("Attention", {"q", "q", "v", "mask"}, {"y"}, attributes), 23)), (Floats{0, 5}));
  }
}

TEST(OnnxSlice, ABackwardStartBeforeTheFirstEntryTakesIt) {
  const Bytes graph = floats("x", {1, 2, 3}) + integers("far", {-9}) + integers("back", {-1}) +
                      node("Slice", {"x", "far", "far", "", "back"}, {"y"}) + output("y");
  EXPECT_EQ(run(parse(graph)), (Floats{1}));
}

TEST(OnnxScatter, ElementsMayBeFewerThanTheRows) {
  const Tensor indices({1, 3}, Shape{-1, 0, 2});
  const Bytes graph = float_array("x", {2, 3}, {1, 2, 3, 4, 5, 6}) + float_array("u", {1, 3}, {10, 20, 30}) +
                      input("i", i64, {"1", "3"}) + output("y");
  const auto scatter = [&](const std::string& reduction) {
    const Bytes attributes = integer_attribute("axis", 1) + text_attribute("reduction", reduction);
    return run(parse(graph + node("ScatterElements", {"x", "i", "u"}, {"y"}, attributes)),
               {.examples = {{"i", indices}}});
  };
  EXPECT_EQ(scatter("none"), (Floats{20, 2, 30, 4, 5, 6}));
  EXPECT_EQ(scatter("add"), (Floats{21, 2, 43, 4, 5, 6}));
}

/// y[rows, columns] = u, as PyTorch's older exporter writes it.
Bytes slice_assignment(const Shape& rows, const Shape& columns) {
  const auto count = [](const Shape& list) { return std::ssize(list); };
  return initializer("r", i64, {count(rows), 1}, raw_data(bytes_of(rows))) + integers("c", columns) +
         integers("both", {count(rows), count(columns)}) + integers("last", {-1}) +
         node("Expand", {"r", "both"}, {"r2"}) + node("Expand", {"c", "both"}, {"c2"}) +
         node("Unsqueeze", {"r2", "last"}, {"r3"}) + node("Unsqueeze", {"c2", "last"}, {"c3"}) +
         node("Concat", {"r3", "c3"}, {"i"}, integer_attribute("axis", -1)) +
         node("ScatterND", {"x", "i", "u"}, {"y"}) + output("y");
}

TEST(OnnxScatter, ASliceAssignmentNeedsNoTableOfItsEntries) {
  const Bytes small = float_array("x", {3, 3}, Floats(9)) + float_array("u", {2, 2}, {1, 2, 3, 4});
  EXPECT_EQ(run(parse(small + slice_assignment({0, -1}, {2, 1}))), (Floats{0, 2, 1, 0, 0, 0, 0, 4, 3}));
  Shape positions(10'000);
  std::iota(positions.begin(), positions.end(), 1);
  const Bytes large = input("x", f32, {"10002", "10002"}) + input("u", f32, {"10000", "10000"});
  EXPECT_EQ(parse(large + slice_assignment(positions, positions)).graph().outputs()[0].value.dim(0), 10'002);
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
