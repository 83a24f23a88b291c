#include <cmath>
#include <tuple>

#include "onnx/cases.h"
#include "onnx/models.h"

namespace pumice::onnx::writer {
namespace {

class OnnxSession : public test::DeviceTest {};
PUMICE_TEST_ON_DEVICES(OnnxSession, one_tier_of_each_device());

Model negation() { return parse(input("x", f32, {"n"}) + node("Neg", {"x"}, {"y"}) + output("y")); }

TEST(OnnxSessionCache, KeepsTheShapesThatRanLast) {
  Session session(negation(), Device::open("cpu"), {.compiled_shapes = 2});
  const auto compilations_after = [&](std::int64_t length) {
    const Tensor y = session.run({{"x", Tensor({length}, Floats(length, 2))}}).at("y");
    EXPECT_EQ(y.to_vector<float>(), Floats(length, -2));
    return session.report().compilations;
  };
  const std::vector<std::pair<int, unsigned>> steps{{1, 1}, {2, 2}, {1, 2}, {3, 3}, {1, 3}, {2, 4}, {0, 5}};
  for (const auto& [length, compilations] : steps) EXPECT_EQ(compilations_after(length), compilations) << length;
}

TEST(OnnxSessionCache, MemoryStaysFlatOverManyLengths) {
  const Device device = Device::open("cpu");
  Session session(negation(), device);
  std::size_t early = 0;
  for (std::int64_t length = 5000; length > 4000; --length) {
    session.run({{"x", Tensor(DType::f32, {length})}});
    if (length == 4980) early = device.peak_memory_bytes();
  }
  EXPECT_GT(early, 0U);
  EXPECT_EQ(device.peak_memory_bytes(), early);
}

TEST(OnnxSessionInputs, AreListedCheckedAndConverted) {
  Session session(parse(input("x", i32, {"n", "2"}) + input("bias", f32, {"1"}) + floats("bias", {10}) +
                        node("Cast", {"x"}, {"real"}, integer_attribute("to", f32)) +
                        node("Add", {"real", "bias"}, {"y"}) + output("y") + output("x")),
                  test::reference_device());
  ASSERT_EQ(session.inputs().size(), 1U);
  EXPECT_EQ(session.inputs()[0].element_type, "i32");
  const auto axes = session.inputs()[0].shape.value_or(std::vector<TensorInfo::Dimension>());
  EXPECT_EQ(axes.at(0).name, "n");
  EXPECT_EQ(axes.at(0).size, -1);
  EXPECT_EQ(axes.at(1).size, 2);
  EXPECT_EQ(session.outputs().at(1).name, "x:1");

  const Tensor x({1, 2}, Shape{1, 2});
  EXPECT_EQ(session.run({{"x", x}}).at("y").to_vector<float>(), (Floats{11, 12}));
  EXPECT_EQ(session.run({{"x", x}, {"bias", Tensor({1}, {20})}}).at("y").to_vector<float>(), (Floats{21, 22}));
  const auto refuses = [&](const NamedTensors& inputs, const std::string& part) {
    return fails_with([&] { session.run(inputs); }, ErrorKind::invalid_argument, part);
  };
  EXPECT_TRUE(refuses({}, "input 'x' is missing"));
  EXPECT_TRUE(refuses({{"x", x}, {"z", x}}, "no input 'z'"));
  EXPECT_TRUE(refuses({{"x", x.reshaped({2, 1})}}, "has the shape [n, 2]"));
  EXPECT_TRUE(refuses({{"x", Tensor({1, 2}, Shape{1, 1LL << 40})}}, "does not convert exactly"));
  EXPECT_EQ(session.run({{"x", x}}).at("x:1").to_vector<float>(), (Floats{1, 2}));
}

TEST_P(OnnxSession, ASizeMayDependOnTheData) {
  // h = x w, and then h[0] is repeated h[1] times.
  const Bytes graph = input("x", f32, {"1", "2"}) +
                      initializer("w", f32, {2, 2}, raw_data(bytes_of(Floats{2, 0, 0, 1}))) + integers("flat", {2}) +
                      node("MatMul", {"x", "w"}, {"product"}) + node("Reshape", {"product", "flat"}, {"h"}) +
                      node("Split", {"h"}, {"first", "second"}, integer_attribute("num_outputs", 2)) +
                      node("Cast", {"second"}, {"count"}, integer_attribute("to", i64)) +
                      node("Expand", {"first", "count"}, {"y"}) + output("y");
  Session session(parse(graph), device());
  const auto repeated = [&](float value, float count) {
    return session.run({{"x", Tensor({1, 2}, {value, count})}}).at("y").to_vector<float>();
  };
  EXPECT_EQ(repeated(1, 3), Floats(3, 2));
  EXPECT_EQ(session.report().stages.size(), 2U);
  EXPECT_EQ(repeated(2, 5), Floats(5, 4));
  for (const float value : {3.F, 4.F, 5.F}) EXPECT_EQ(repeated(value, 3), Floats(3, 2 * value));
  EXPECT_TRUE(fails_with([&] { repeated(1, -4); }, ErrorKind::invalid_argument, "Expand"));
  EXPECT_EQ(repeated(6, 5), Floats(5, 12));
  EXPECT_EQ(session.report().compilations, 3U);  // The first stage is shared.
}

TEST_P(OnnxSession, AMaskSelectsAnyNumberOfEntries) {
  const Bytes graph = input("x", f32, {"3"}) + floats("zero", {0}) + node("Greater", {"x", "zero"}, {"mask"}) +
                      node("Compress", {"x", "mask"}, {"y"}) + output("y");
  Session session(parse(graph), device());
  const auto positive = [&](const Floats& x) {
    return session.run({{"x", Tensor({3}, x)}}).at("y").to_vector<float>();
  };
  EXPECT_EQ(positive({1, -2, 3}), (Floats{1, 3}));
  EXPECT_EQ(positive({-4, 5, 6}), (Floats{5, 6}));
  EXPECT_EQ(session.report().compilations, 1U);  // Only the count decides a shape.
  EXPECT_EQ(positive({-1, -2, -3}), Floats());
  EXPECT_EQ(session.report().import.notices, std::vector<std::string>{"these ops run on the host: Compress"});
  EXPECT_TRUE(is_refused(graph, ErrorKind::unsupported, "needs an onnx::Session"));
}

TEST(OnnxSessionRandom, EachNodeAndRunDrawsAnewAndASeedRepeats) {
  constexpr std::int64_t count = 4096;
  const Model model =
      parse(node("RandomUniform", {}, {"u"},
                 integers_attribute("shape", {count}) + real_attribute("low", 2) + real_attribute("high", 4)) +
            node("RandomNormalLike", {"u"}, {"a"}, real_attribute("mean", 5) + real_attribute("scale", 2)) +
            node("RandomNormalLike", {"u"}, {"b"}, real_attribute("mean", 5) + real_attribute("scale", 2)) +
            output("u") + output("a") + output("b"));
  const auto floats_of = [](const NamedTensors& outputs, const char* name) {
    return outputs.at(name).to_vector<float>();
  };
  const Device cpu = Device::open("cpu");
  Session session(model, cpu, {.seed = 7});
  const NamedTensors first = session.run({}), second = session.run({});
  EXPECT_NE(floats_of(first, "a"), floats_of(first, "b"));
  EXPECT_NE(floats_of(first, "u"), floats_of(second, "u"));
  EXPECT_EQ(session.report().compilations, 1U);
  EXPECT_EQ(floats_of(Session(model, test::reference_device(), {.seed = 7}).run({}), "u"), floats_of(first, "u"));
  EXPECT_NE(floats_of(Session(model, cpu, {.seed = 8}).run({}), "u"), floats_of(first, "u"));

  for (const auto& [name, mean, variance] : {std::tuple{"u", 3.0, 1.0 / 3}, {"a", 5.0, 4.0}}) {
    double offsets = 0, squares = 0;
    for (const float x : floats_of(first, name)) {
      offsets += x - mean;
      squares += (x - mean) * (x - mean);
    }
    EXPECT_NEAR(offsets / count, 0, 4 * std::sqrt(variance / count)) << name;
    EXPECT_NEAR(squares / count, variance, variance / 10) << name;
  }
}

TEST(OnnxBits, AShiftOfUint64BringsInZeros) {
  Session session(parse(input("x", u64, {"1"}) + input("n", u64, {"5"}) +
                        node("BitShift", {"x", "n"}, {"y"}, text_attribute("direction", "RIGHT")) + output("y")),
                  test::reference_device());
  const Tensor y = session.run({{"x", Tensor({1}, Shape{-1})}, {"n", Tensor({5}, Shape{0, 1, 63, 64, 65})}}).at("y");
  EXPECT_EQ(y.to_vector<std::int64_t>(), (Shape{-1, INT64_MAX, 1, 0, 0}));
}

}  // namespace
}  // namespace pumice::onnx::writer
