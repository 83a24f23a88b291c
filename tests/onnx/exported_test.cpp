// Networks from torch.onnx.export against PyTorch's answers. tools/onnx/make_fixtures.py writes them.

#include "onnx/cases.h"

namespace pumice::onnx {
namespace {

class ExportedNetworks : public test::DeviceTest {};
PUMICE_TEST_ON_DEVICES(ExportedNetworks, one_tier_of_each_device());

TEST_P(ExportedNetworks, MatchPyTorch) {
  const std::vector<Case> cases = load_cases("tests/data/onnx");
  ASSERT_FALSE(cases.empty());
  for (const Case& test : cases) {
    if (GetParam().is_software_vulkan && test.name != "vocoder_opset15" && test.name != "text_dynamo_opset23") continue;
    EXPECT_EQ(check_case(test, device(), {.relative = 1e-4, .absolute = 1e-5}), "") << test.name;
  }
}

/// tools/onnx/make_runtime_fixtures.py writes these.
TEST_P(ExportedNetworks, MatchOnnxRuntime) {
  const std::vector<Case> cases = load_cases("tests/data/onnx_runtime");
  ASSERT_FALSE(cases.empty());
  for (const Case& test : cases) {
    if (GetParam().is_software_vulkan && test.name != "loops") continue;
    EXPECT_EQ(check_case(test, device(), {.relative = 1e-4, .absolute = 1e-5}), "") << test.name;
  }
}

}  // namespace
}  // namespace pumice::onnx
