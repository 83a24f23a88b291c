#pragma once

// Cases in the layout of ONNX's own tests: model.onnx beside test_data_set_0/{input,output}_N.pb.

#include <pumice/compile.h>

#include "onnx/spec.h"
#include "support/devices.h"

namespace pumice::onnx {

/// |actual - expected| <= absolute + relative |expected|. The defaults are those of ONNX's test runner.
struct CaseTolerance {
  double relative = 1e-3;
  double absolute = 1e-7;
};

struct Case {
  std::string name;
  std::string folder;
  ModelSpec spec;

  std::string model_path() const { return folder + "/model.onnx"; }
  NamedTensors inputs() const;
  std::vector<Tensor> expected_outputs() const;
};

Case load_case(const std::string& folder);
/// Each case in `folder`, by name.
std::vector<Case> load_cases(const std::string& folder);

/// `onnx::Session`, or `Model::graph`.
enum class Entry { session, graph };

/// Imports, compiles and runs a case, and gives the first difference or error. Empty when it passes.
std::string check_case(const Case& test, const Device& device, const CaseTolerance& tolerance = {},
                       Precision precision = Precision::f32, Entry entry = Entry::session);

/// The matrix tiers differ only in f16 products, which the ops' own tests cover.
std::vector<test::DeviceUnderTest> one_tier_of_each_device();

}  // namespace pumice::onnx
