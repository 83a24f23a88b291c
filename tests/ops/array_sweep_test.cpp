// The ops of array_ops.h and signal_ops.h and their gradients against PyTorch. tools/ops/make_array_sweep.py makes the
// fixture.

#include <map>
#include <utility>

#include <pumice/array_ops.h>
#include <pumice/compile.h>
#include <pumice/safetensors.h>
#include <pumice/signal_ops.h>

#include "ops/guarded_run.h"
#include "ops/recipe.h"
#include "support/devices.h"
#include "support/tensors.h"

namespace pumice::test {
namespace {

Value swept_order(Recipe& r) {
  const Value x = r["ties"] != 0 ? floor(8 * r.operand('x')) : r.operand('x');
  const auto axis = static_cast<int>(r["axis"]);
  const auto order = static_cast<SortOrder>(r["descending"]);
  const Sorted sorted = r.op == "sort" ? sort(x, axis, order) : top_k(x, r["count"], axis, order);
  return concat({sorted.values, cast(sorted.indices, x.dtype())}, axis);
}

Value swept_scatter(Recipe& r) {
  const Value x = r.operand('x'), updates = r.operand('u');
  const auto axis = static_cast<int>(r["axis"]);
  const auto mode = static_cast<ScatterMode>(r["mode"]);
  if (r.op == "scatter") return scatter(x, r.integers("indices", {updates.dim(axis)}), updates, axis, mode);
  return scatter_elements(x, r.integers("indices", updates.shape()), updates, axis, mode);
}

Value swept_recurrence(Recipe& r) {
  const Value x = r.operand('x');
  const RecurrentResult result = (r.op == "lstm" ? lstm : gru)(
      x, {r.operand('w'), r.operand('v'), r.operand('b'), r.operand('d')},
      {r.operand('h'), r.operand('c'), r.integers("lengths", {x.dim(1)}), r["reverse"] != 0});
  std::vector<Value> parts{result.output, unsqueeze(result.hidden, 0)};
  if (result.cell) parts.push_back(unsqueeze(result.cell, 0));
  return concat(parts, 0);
}

Value swept_bits(Recipe& r) {
  static const std::map<std::string, Value (*)(const Value&, const Operand&)> binary{{"bitwise_and", bitwise_and},
                                                                                     {"bitwise_or", bitwise_or},
                                                                                     {"bitwise_xor", bitwise_xor},
                                                                                     {"shift_left", shift_left},
                                                                                     {"shift_right", shift_right}};
  const auto input = [&](const std::string& key) {
    return r.built.input(Tensor({std::ssize(r.list(key))}, r.list(key)).to(integer_dtypes.at(r["dtype"])));
  };
  const Value left = unsqueeze(input("left"), 1);
  return r.op == "bitwise_not" ? bitwise_not(left) : binary.at(r.op)(left, input("right"));
}

Value swept_random(Recipe& r) {
  const auto draw = r.op == "random_bits" ? random_bits : r.op == "random_uniform" ? random_uniform : random_normal;
  return draw(r.integers("key", {std::ssize(r.list("key"))}), {r["count"]});
}

Value swept_einsum(Recipe& r) {
  std::vector<Value> operands{r.operand('x'), r.operand('y'), r.operand('z')};
  std::erase_if(operands, [](const Value& operand) { return !operand; });
  return einsum(std::string(r.list("equation").begin(), r.list("equation").end()), operands);
}

Value swept_array_op(Recipe& r) {
  if (r.has("descending")) return swept_order(r);
  if (r.has("indices")) return swept_scatter(r);
  if (r.has("reverse")) return swept_recurrence(r);
  if (r.has("left")) return swept_bits(r);
  if (r.has("key")) return swept_random(r);
  if (r.has("equation")) return swept_einsum(r);
  const Value x = r.operand('x');
  if (r.op == "irfft") return irfft(x, r["length"]);
  if (r.op.ends_with("fft")) return (r.op == "fft" ? fft : r.op == "ifft" ? ifft : rfft)(x);
  if (r.op == "stft") {
    return stft(x, r["frame"], {r["hop"], r.operand('w'), r["center"] != 0, static_cast<PadMode>(r["mode"])});
  }
  if (r.op == "fft_conv1d") return fft_conv1d(x, r.operand('w'), r["lookahead"]);
  if (r.op == "resize2d") {
    return resize2d(x, r.pair("size"), {static_cast<ResampleMode>(r["mode"]), r["aligned"] != 0, r["antialias"] != 0});
  }
  if (r.op == "grid_sample") {
    return grid_sample(x, 2 * r.operand('g'),
                       {static_cast<ResampleMode>(r["mode"]), static_cast<PadMode>(r["padding"]), r["aligned"] != 0});
  }
  if (r.op == "cumsum") return cumsum(x, static_cast<int>(r["axis"]));
  if (r.op == "rms_norm") return rms_norm(x, r.operand('w'), {.epsilon = 1e-3});
  if (r.op == "atan2") return atan2(2 * x, 2 * r.operand('y'));
  static const std::map<std::string, Value (*)(const Value&)> unary{{"asin", asin}, {"acos", acos}, {"atan", atan}};
  return unary.at(r.op)(4 * x);
}

/// The entries that the fixture keeps.
Value thinned_result(const Value& y) {
  const std::int64_t count = y.type().elements();
  return slice(reshape(y, {count}), 0, 0, count, count / 120 | 1);
}

class PyTorchArraySweep : public DeviceTest {
 protected:
  static void expect_agreement(DType dtype) {
    const auto fixture = open_safetensors("tests/data/ops/array_sweep.safetensors");
    ASSERT_GT(fixture->names().size(), 250U);
    // On a software driver, and on the lesser instruction sets, each dtype takes a different share of the cases.
    const int stride = GetParam().is_software_vulkan ? 41 : GetParam().name.starts_with("cpu_") ? 7 : 1;
    int index = static_cast<int>(dtype);
    for (const std::string& text : fixture->names()) {
      if (index++ % stride != 0) continue;
      SCOPED_TRACE(text);
      Recipe recipe(text, dtype);
      const Value result = swept_array_op(recipe);
      const bool is_gradient = recipe.has("gradient");
      EXPECT_TRUE(is_gradient || result.shape() == recipe.list("result")) << to_string(result.shape());
      recipe.built.graph().output("y", thinned_result(is_gradient ? recipe.gradients_of(result) : result));
      std::string previous;
      for (const bool decomposed : {false, true}) {
        const Executable program = compile(recipe.built.graph(), device(), {.force_decomposition = decomposed});
        if (std::exchange(previous, program.graph().to_string()) == program.graph().to_string()) continue;
        const Tensor y = run_guarded(program, recipe.built.feeds()).at("y");
        EXPECT_TRUE(is_close(is_float(y.dtype()) ? y.to(DType::f32) : y, fixture->read(text), tolerance_for(dtype)))
            << (decomposed ? "decomposed" : "fused");
      }
    }
  }
};
PUMICE_TEST_ON_DEVICES(PyTorchArraySweep, one_tier_of_each_device());

TEST_P(PyTorchArraySweep, AgreesInF32) { expect_agreement(DType::f32); }
TEST_P(PyTorchArraySweep, AgreesInF16) { expect_agreement(DType::f16); }

}  // namespace
}  // namespace pumice::test
