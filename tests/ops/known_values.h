#pragma once

#include <pumice/compile.h>

#include "ops/guarded_run.h"
#include "ops/harness.h"
#include "support/devices.h"
#include "support/tensors.h"

namespace pumice::test {

/// For tests that know the right answer.
class KnownValuesTest : public DeviceTest {
 protected:
  using Build = std::function<Value(CaseGraph&)>;

  static Tensor result_of(const Build& build, DType dtype = DType::f32, const CompileOptions& options = {}) {
    CaseGraph built(dtype);
    built.graph().output("y", build(built));
    return run_guarded(compile(built.graph(), Parameters(device(), built.weights()), options), built.feeds()).at("y");
  }

  /// Checks the flattened result, both fused and decomposed.
  static void expect_values(const Build& build, const std::vector<float>& expected,
                            const std::vector<DType>& dtypes = f32_and_f16) {
    for (const DType dtype : dtypes) {
      for (const bool decomposed : {false, true}) {
        const Tensor y = result_of(build, dtype, {.force_decomposition = decomposed});
        const double tolerance = y.dtype() == DType::f16 ? 0x1p-10 : 2e-6;
        EXPECT_TRUE(
            is_close(y.to(DType::f32).reshaped({y.elements()}), Tensor({std::ssize(expected)}, expected), tolerance))
            << to_string(dtype) << (decomposed ? ", decomposed" : ", fused");
      }
    }
  }

  static Value shaped(CaseGraph& c, const Shape& shape, const std::vector<float>& values) {
    return reshape(c.numbers(values), shape);
  }
};

/// The nodes of one op in the graph that a backend received.
inline std::vector<Node> nodes_named(const Executable& program, const std::string& op) {
  std::vector<Node> nodes = program.graph().nodes();
  std::erase_if(nodes, [&](const Node& node) { return node.op() != op; });
  return nodes;
}

}  // namespace pumice::test
