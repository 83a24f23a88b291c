// Several hundred parameter sets against PyTorch. tools/ops/make_sweep.py and make_gradients.py explain the fixtures.

#include <map>

#include <pumice/pumice.h>

#include "ops/guarded_run.h"
#include "ops/recipe.h"
#include "support/devices.h"
#include "support/tensors.h"

namespace pumice::test {
namespace {

Value swept_convolution(Recipe& r) {
  const Value x = r.operand('x'), w = r.operand('w'), b = r.operand('b');
  if (r.op == "conv1d") return conv1d(x, w, b, {r["stride"], r["padding"], r["dilation"], r["groups"]});
  if (r.op == "conv2d") return conv2d(x, w, b, {r.pair("stride"), r.padding(), r.pair("dilation"), r["groups"]});
  if (r.op == "conv_transpose1d") {
    return conv_transpose1d(x, w, b, {r["stride"], r["padding"], r["dilation"], r["output_padding"], r["groups"]});
  }
  return conv_transpose2d(x, w, b,
                          {r.pair("stride"), r.padding(), r.pair("dilation"), r.pair("output_padding"), r["groups"]});
}

Value swept_pool(Recipe& r) {
  const bool is_max = r.op.starts_with("max"), ceil_mode = r["ceil_mode"] != 0,
             with_pad = r.or_one("count_include_pad") != 0;
  const Value x = r.operand('x');
  if (r.op.ends_with("1d")) {
    return (is_max ? max_pool1d : avg_pool1d)(x, r["kernel"],
                                              {r["stride"], r["padding"], r.or_one("dilation"), ceil_mode, with_pad});
  }
  return (is_max ? max_pool2d : avg_pool2d)(x, r.pair("kernel"),
                                            {r.pair("stride"), r.padding(), r.pair("dilation"), ceil_mode, with_pad});
}

Value swept_norm(Recipe& r) {
  const Value x = r.operand('x'), w = r.operand('w'), b = r.operand('b');
  const NormOptions options{.epsilon = 1e-3};
  if (r.op == "layer_norm") return layer_norm(x, w, b, options);
  if (r.op == "group_norm") return group_norm(x, r["groups"], w, b, options);
  if (r.op == "instance_norm") return instance_norm(x, w, b, options);
  return batch_norm(x, r.operand('m'), r.operand('v') + 1.5, w, b, options);
}

Value swept_cross_entropy(Recipe& r) {
  const Value logits = 8 * r.operand('x');
  const Shape rows(logits.shape().begin(), logits.shape().end() - 1);
  const Value targets = r.has("t") ? softmax(r.operand('t')) : r.integers("classes", rows);
  return softmax_cross_entropy(logits, targets,
                               {.ignore_index = r.or_one("ignore_index"),
                                .reduction = static_cast<Reduction>(r["reduction"]),
                                .label_smoothing = static_cast<double>(r["smoothing"]) / 10});
}

Value swept_along_axis(Recipe& r) {
  using Reduce = Value (*)(const Value&, const Axes&, bool);
  static const std::map<std::string, Reduce> reductions{
      {"sum", sum}, {"mean", mean}, {"product", product}, {"max", max}, {"min", min}};
  const Value x = 2 * r.operand('x');
  const auto axis = static_cast<int>(r["axis"]);
  if (r.op.ends_with("softmax")) return (r.op == "softmax" ? softmax : log_softmax)(x, axis);
  if (r.op.starts_with("arg")) return (r.op == "argmax" ? argmax : argmin)(x, axis, false);
  return reductions.at(r.op)(x, axis, false);
}

Value swept_elementwise(Recipe& r) {
  // clang-format off
  static const std::map<std::string, Value (*)(const Value&)> unary{
      {"negate", negate}, {"abs", abs}, {"floor", floor}, {"ceil", ceil}, {"round", round}, {"sqrt", sqrt},
      {"rsqrt", rsqrt}, {"exp", exp}, {"log", log}, {"sin", sin}, {"cos", cos}, {"tanh", tanh}, {"erf", erf},
      {"relu", relu}, {"gelu", gelu}, {"gelu_tanh", gelu_tanh}, {"sigmoid", sigmoid}, {"silu", silu},
      {"softplus", softplus}, {"elu", [](const Value& x) { return elu(x); }},
      {"leaky_relu", [](const Value& x) { return leaky_relu(x); }}};
  static const std::map<std::string, Value (*)(const Operand&, const Operand&)> binary{
      {"add", add}, {"subtract", subtract}, {"multiply", multiply}, {"divide", divide}, {"remainder", remainder},
      {"power", power}, {"minimum", minimum}, {"maximum", maximum}, {"less", less}, {"greater_equal", greater_equal}};
  // clang-format on
  const Value x = r.operand('x');
  return r.has("y") ? binary.at(r.op)(2 * x, 2 * r.operand('y')) : unary.at(r.op)(4 * x);
}

Value swept_op(Recipe& r) {
  if (r.op.starts_with("conv")) return swept_convolution(r);
  if (r.has("kernel")) return swept_pool(r);
  if (r.has("axis")) return swept_along_axis(r);
  if (r.op.ends_with("_norm")) return swept_norm(r);
  if (r.op == "softmax_cross_entropy") return swept_cross_entropy(r);
  if (r.op == "interpolate1d") {
    return interpolate1d(r.operand('x'), r["length"], {static_cast<Interpolation>(r["mode"]), r["aligned"] != 0});
  }
  if (r.op == "attention") {
    return attention(4 * r.operand('q'), r.operand('k'), r.operand('v'),
                     {.causal = r["causal"] != 0, .key_lengths = r.integers("lengths", {r["q"]})});
  }
  if (r.op == "pad") return pad(r.operand('x'), r.list("before"), r.list("after"), {static_cast<PadMode>(r["mode"])});
  if (r.op == "matmul") return matmul(r.operand('x'), r.operand('w'));
  if (r.op == "linear") return linear(r.operand('x'), r.operand('w'), r.operand('b'));
  return swept_elementwise(r);
}

class PyTorchSweep : public DeviceTest {
 protected:
  static void expect_agreement(DType dtype) {
    const auto fixture = open_safetensors("tests/data/ops/sweep.safetensors");
    ASSERT_GT(fixture->names().size(), 500U);
    // In software, each tier and dtype takes a different seventh of the cases.
    const int stride = GetParam().is_software_vulkan ? 7 : 1;
    int index = 2 * static_cast<int>(GetParam().tier) + static_cast<int>(dtype);
    for (const std::string& text : fixture->names()) {
      if (index++ % stride != 0) continue;
      SCOPED_TRACE(text);
      Recipe recipe(text, dtype);
      recipe.built.graph().output("y", swept_op(recipe));
      std::string previous;
      for (const bool decomposed : {false, true}) {
        const Executable program = compile(recipe.built.graph(), device(), {.force_decomposition = decomposed});
        if (std::exchange(previous, program.graph().to_string()) == program.graph().to_string()) continue;
        const Tensor y = run_guarded(program, recipe.built.feeds()).at("y").to(DType::f32);
        EXPECT_TRUE(is_close(y, fixture->read(text), tolerance_for(dtype))) << (decomposed ? "decomposed" : "fused");
      }
    }
  }

  static void expect_gradients(DType dtype) {
    const auto fixture = open_safetensors("tests/data/ops/gradients.safetensors");
    ASSERT_GT(fixture->names().size(), 250U);
    const int stride = GetParam().is_software_vulkan ? 29 : 1;
    int index = 2 * static_cast<int>(GetParam().tier) + static_cast<int>(dtype);
    for (const std::string& text : fixture->names()) {
      if (text.starts_with("optimizer") || index++ % stride != 0) continue;
      Recipe recipe(text, dtype);
      recipe.built.graph().output("dx", recipe.gradients_of(swept_op(recipe)));
      const Tensor dx = run_guarded(compile(recipe.built.graph(), device()), recipe.built.feeds()).at("dx");
      EXPECT_TRUE(is_close(dx.to(DType::f32), fixture->read(text), tolerance_for(dtype))) << text;
    }
  }
};
PUMICE_TEST_ON_EVERY_DEVICE(PyTorchSweep);

TEST_P(PyTorchSweep, AgreesInF32) { expect_agreement(DType::f32); }
TEST_P(PyTorchSweep, AgreesInF16) { expect_agreement(DType::f16); }
TEST_P(PyTorchSweep, GradientsAgreeInF32) { expect_gradients(DType::f32); }
TEST_P(PyTorchSweep, GradientsAgreeInF16) { expect_gradients(DType::f16); }

}  // namespace
}  // namespace pumice::test
