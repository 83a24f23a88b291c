// The element types that have no dtype of their own. The expected values are C++'s arithmetic in those types.

#include <cmath>
#include <functional>
#include <limits>

#include "onnx/cases.h"
#include "onnx/models.h"

namespace pumice::onnx::writer {
namespace {

template <class T>
Bytes vector_of(const std::string& name, int element_type, const std::vector<T>& values) {
  return initializer(name, element_type, {std::ssize(values)}, raw_data(bytes_of(values)));
}

Bytes cast_node(const std::string& from, const std::string& to, int element_type) {
  return node("Cast", {from}, {to}, integer_attribute("to", element_type));
}

/// Runs ops on every pair of some awkward values of T.
template <class T>
void check_integer_ops(int element_type, const Device& device) {
  constexpr T lowest = std::numeric_limits<T>::min(), highest = std::numeric_limits<T>::max();
  const std::vector<T> awkward{
      0, 1, 7, 300, highest / 2, highest / 2 + 1, highest, lowest, static_cast<T>(-1), static_cast<T>(-300)};
  Shape left, right;
  for (const T a : awkward) {
    for (const T b : awkward) {
      left.push_back(static_cast<std::int64_t>(a));
      right.push_back(static_cast<std::int64_t>(b));
    }
  }
  // Unsigned 64-bit arithmetic wraps, where C++'s int would overflow.
  const auto bits = [](T x) { return static_cast<std::uint64_t>(x); };
  struct Expectation {
    std::string name;
    Bytes nodes;
    std::function<T(T, T)> answer;
  };
  const auto binary = [](const char* op, const Bytes& attributes = {}) {
    return node(op, {"a", "b"}, {op}, attributes);
  };
  const std::vector<Expectation> expectations{
      {"Add", binary("Add"), [&](T a, T b) { return static_cast<T>(bits(a) + bits(b)); }},
      {"Sub", binary("Sub"), [&](T a, T b) { return static_cast<T>(bits(a) - bits(b)); }},
      {"Mul", binary("Mul"), [&](T a, T b) { return static_cast<T>(bits(a) * bits(b)); }},
      {"Div", binary("Div"), [](T a, T b) { return static_cast<T>(b == 0 ? 0 : a / b); }},
      {"Mod", binary("Mod", integer_attribute("fmod", 1)), [](T a, T b) { return static_cast<T>(b == 0 ? 0 : a % b); }},
      {"Max", binary("Max"), [](T a, T b) { return std::max(a, b); }},
      {"Abs", node("Abs", {"a"}, {"Abs"}), [&](T a, T) { return static_cast<T>(a > 0 ? bits(a) : 0 - bits(a)); }},
      {"Sign", node("Sign", {"a"}, {"Sign"}), [](T a, T) { return static_cast<T>(a > 0    ? 1
                                                                                 : a == 0 ? 0
                                                                                          : -1); }},
      // The type must survive the ops that only move values.
      {"moved",
       binary("Less") + node("Where", {"Less", "a", "b"}, {"least"}) + node("Identity", {"least"}, {"same"}) +
           node("Add", {"same", "same"}, {"moved"}),
       [&](T a, T b) { return static_cast<T>(2 * bits(std::min(a, b))); }},
  };
  const std::string count = std::to_string(left.size());
  Bytes graph = input("a", element_type, {count}) + input("b", element_type, {count});
  for (const Expectation& each : expectations) graph += each.nodes + output(each.name);
  const NamedTensors outputs = run_on(
      device, parse(graph), {{"a", Tensor({std::ssize(left)}, left)}, {"b", Tensor({std::ssize(right)}, right)}});
  for (const Expectation& each : expectations) {
    Shape expected;
    for (std::size_t i = 0; i < left.size(); ++i) {
      expected.push_back(static_cast<std::int64_t>(each.answer(static_cast<T>(left[i]), static_cast<T>(right[i]))));
    }
    const Tensor& actual = outputs.at(each.name);
    EXPECT_EQ(actual.to_vector<std::int64_t>(), expected) << each.name << " of type " << element_type;
  }
}

class HeldTypes : public test::DeviceTest {};
PUMICE_TEST_ON_DEVICES(HeldTypes, one_tier_of_each_device());

TEST_P(HeldTypes, IntegersWrapAndCompareAsTheirOwnType) {
  check_integer_ops<std::int16_t>(i16, device());
  check_integer_ops<std::uint64_t>(u64, device());
  if (GetParam().is_software_vulkan) return;  // The other two use the same ops as int16.
  check_integer_ops<std::uint16_t>(u16, device());
  check_integer_ops<std::uint32_t>(u32, device());
}

TEST_P(HeldTypes, CastsWrap) {
  const Bytes graph = input("n", i64, {"4"}) + input("x", f32, {"2"}) + cast_node("n", "i16", i16) +
                      cast_node("n", "u16", u16) + cast_node("n", "u32", u32) + cast_node("n", "u64", u64) +
                      cast_node("u64", "real", f32) + cast_node("x", "whole", u64) + output("i16") + output("u16") +
                      output("u32") + output("real") + output("whole");
  // The last is just above the tie between two floats.
  const Shape numbers{-1, 40'000, (1LL << 32) + 5, std::numeric_limits<std::int64_t>::min() + (1LL << 39) + 1};
  const NamedTensors y =
      run_on(device(), parse(graph), {{"n", Tensor({4}, numbers)}, {"x", Tensor({2}, {3.9F, 0x1.8p63F})}});
  EXPECT_EQ(y.at("i16").to_vector<std::int64_t>(), (Shape{-1, -25'536, 5, 1}));
  EXPECT_EQ(y.at("u16").to_vector<std::int64_t>(), (Shape{65'535, 40'000, 5, 1}));
  EXPECT_EQ(y.at("u32").to_vector<std::int64_t>(), (Shape{4'294'967'295, 40'000, 5, 1}));
  EXPECT_EQ(y.at("real").to_vector<float>(), (Floats{0x1p64F, 40'000, 0x1p32F, 0x1p63F + 0x1p40F}));
  EXPECT_EQ(y.at("whole").to_vector<std::int64_t>(), (Shape{3, -(1LL << 62)}));
}

TEST(OnnxHeldTypes, ReductionsAndScattersKeepTheType) {
  const auto result = [](const Bytes& graph) { return run(parse(graph + output("y"))); };
  const Bytes words = vector_of<std::uint32_t>("x", u32, {1U << 31, 1U << 31, 5});
  EXPECT_EQ(result(words + node("ReduceSum", {"x"}, {"y"})), Floats{5});
  EXPECT_EQ(result(words + integers("axis", {0}) + node("CumSum", {"x", "axis"}, {"y"})), (Floats{0x1p31F, 0, 5}));
  // An index is an int64, whatever it was found in.
  EXPECT_EQ(result(words + node("ArgMin", {"x"}, {"i"}) + node("Neg", {"i"}, {"y"})), Floats{-2});
  EXPECT_EQ(result(words + node("Shape", {"x"}, {"n"}) + node("Neg", {"n"}, {"y"})), Floats{-3});
  EXPECT_EQ(result(vector_of<std::uint32_t>("x", u32, {}) + node("ReduceMax", {"x"}, {"y"})), Floats{0});

  const Bytes large = vector_of<std::uint64_t>("x", u64, {9, 1ULL << 63, 4});
  EXPECT_EQ(result(large + node("ArgMax", {"x"}, {"y"})), Floats{1});
  EXPECT_EQ(result(large + node("ReduceMin", {"x"}, {"y"})), Floats{4});
  EXPECT_EQ(result(large + integers("i", {1, 0, 1}) +
                   node("ScatterElements", {"x", "i", "x"}, {"y"}, text_attribute("reduction", "min"))),
            (Floats{9, 4, 4}));
  EXPECT_TRUE(
      is_refused(large + node("ReduceMean", {"x"}, {"y"}) + output("y"), ErrorKind::unsupported, "cannot be u64"));
}

TEST(OnnxHeldTypes, ABranchHandsItsTypeOn) {
  const Bytes branch = vector_of<std::int16_t>("k", i16, {30'000}) + output("k");
  const Bytes graph =
      floats("c", {1}) +
      node("If", {"c"}, {"x"}, graph_attribute("then_branch", branch) + graph_attribute("else_branch", "")) +
      node("Add", {"x", "x"}, {"y"}) + output("y");
  EXPECT_EQ(run(parse(graph)), Floats{60'000 - 65'536});
}

TEST(OnnxDoubles, AreReportedAndNeverLowered) {
  const Bytes graph = input("x", f64, {"1", "8"}) +
                      initializer("w", f64, {8, 1}, raw_data(bytes_of(std::vector<double>(8, 100'001)))) +
                      node("MatMul", {"x", "w"}, {"y"}) + output("y");
  ImportReport report;
  parse(graph).graph({}, report);
  EXPECT_EQ(report.notices, Names{"the model has doubles, which are computed in f32"});
  EXPECT_EQ(report.element_types.at("y"), "f64");
  const NamedTensors inputs{{"x", Tensor({1, 8}, Floats(8, 1))}};
  EXPECT_EQ(run_on(test::reference_device(), parse(graph), inputs, Precision::f16).at("y").to_vector<float>(),
            Floats{800'008});
}

TEST(OnnxDoubles, ThatF32CannotStandForAreRefused) {
  const auto table = [](double entry) { return vector_of<double>("y", f64, {1, entry}) + output("y"); };
  EXPECT_TRUE(is_refused(table(1e300), ErrorKind::unsupported, "tensor 'y' holds 1e+300"));
  EXPECT_EQ(run(parse(table(std::numeric_limits<double>::lowest()))),
            (Floats{1, std::numeric_limits<float>::lowest()}));

  const auto range = [](double delta) {
    return vector_of<double>("start", f64, {0}) + vector_of<double>("limit", f64, {1}) +
           vector_of<double>("delta", f64, {delta}) + node("Range", {"start", "limit", "delta"}, {"y"}) + output("y");
  };
  EXPECT_EQ(run(parse(range(0.25))), (Floats{0, 0.25, 0.5, 0.75}));
  EXPECT_EQ(run(parse(range(0.3))).size(), 4);
  EXPECT_TRUE(is_refused(range(0.01), ErrorKind::unsupported, "the length of this range"));  // 101 in f32.
}

TEST(OnnxInputs, TakeAnyDtypeThatConvertsExactly) {
  const auto negated = [](int element_type) {
    return input("x", element_type, {"1"}) + node("Neg", {"x"}, {"y"}) + output("y");
  };
  const auto given = [](auto number, DType dtype) {
    return ImportOptions{.examples = {{"x", Tensor({1}, std::vector{number}).to(dtype)}}};
  };
  EXPECT_EQ(run(parse(negated(f32)), given(255, DType::u8)), Floats{-255});
  EXPECT_EQ(run(parse(negated(f32)), given(-32'768, DType::i32)), Floats{32'768});
  EXPECT_EQ(run(parse(negated(i32)), given(7, DType::i64)), Floats{-7});
  EXPECT_EQ(run(parse(negated(i64)), given(7, DType::f32)), Floats{-7});

  const auto refused = [&](int element_type, const ImportOptions& options, const std::string& entry) {
    return is_refused(negated(element_type), ErrorKind::invalid_argument, "and " + entry + " does not convert",
                      options);
  };
  EXPECT_TRUE(refused(f32, given(16'777'217, DType::i32), "16777217"));
  EXPECT_TRUE(refused(f32, given(std::numeric_limits<std::int64_t>::max(), DType::i64), "9223372036854775807"));
  EXPECT_TRUE(refused(f16, given(70'000, DType::i32), "70000"));
  EXPECT_TRUE(refused(i32, given(std::int64_t{1} << 31, DType::i64), "2147483648"));
  EXPECT_TRUE(refused(i16, given(32'768, DType::i32), "32768"));
  EXPECT_TRUE(refused(u64, given(-1, DType::i32), "-1"));
  EXPECT_TRUE(refused(i64, given(0.5F, DType::f32), "0.5"));
  EXPECT_TRUE(refused(i64, given(std::nanf(""), DType::f32), "nan"));
  EXPECT_TRUE(refused(boolean, given(2, DType::i32), "2"));
}

}  // namespace
}  // namespace pumice::onnx::writer
