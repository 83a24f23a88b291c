#include "ops/harness.h"

#include <set>

#include "ops/guarded_run.h"
#include "support/devices.h"
#include "support/tensors.h"

namespace pumice::test {
namespace {

struct HarnessRun {
  DeviceUnderTest device;
  OpCase op_case;
};

std::ostream& operator<<(std::ostream& out, const HarnessRun& run) {
  return out << run.device << '_' << run.op_case.name;
}

/// A tier changes only f16 matrix work, so in software the rest runs once, on the portable one.
bool runs_only_f16_matrices(const DeviceUnderTest& device) {
  return device.is_software_vulkan && device.tier != Tier::portable;
}

std::vector<HarnessRun> harness_runs() {
  std::vector<HarnessRun> runs;
  for (const DeviceUnderTest& device : devices_under_test()) {
    // The oracle would only agree with itself. The tests of known values and the sweep against PyTorch check it.
    if (device.id == "reference") continue;
    for (const auto table : {movement_cases, elementwise_cases, reduction_cases, matrix_cases, convolution_cases,
                             attention_cases, signal_cases}) {
      const bool has_matrices = table == matrix_cases || table == convolution_cases || table == attention_cases;
      if (!has_matrices && runs_only_f16_matrices(device)) continue;
      for (const OpCase& op_case : table()) runs.push_back({device, op_case});
    }
  }
  return runs;
}

struct CompileMode {
  const char* name;
  CompileOptions options;
};

std::vector<CompileMode> compile_modes(const OpCase& op_case, DType dtype) {
  std::vector<CompileMode> modes{
      {"fused", {}}, {"unfused", {.optimize = false}}, {"decomposed", {.force_decomposition = true}}};
  if (op_case.match == Match::layers && dtype == DType::f32)
    modes.push_back({"lowered", {.precision = Precision::f16}});
  return modes;
}

double case_tolerance(Match match, DType dtype, const CompileOptions& options) {
  if (match == Match::exact) return 0;
  return tolerance_for(options.precision == Precision::f16 ? DType::f16 : dtype) * (match == Match::layers ? 2 : 1);
}

void expect_match(const OpCase& op_case, DType dtype, const DeviceUnderTest& device) {
  CaseGraph built(dtype);
  op_case.build(built);
  const Graph& graph = built.graph();
  const Executable oracle = compile(graph, Parameters(reference_device(), built.weights()), {.optimize = false});
  const NamedTensors expected = run_guarded(oracle, built.feeds(), graph.states().empty() ? 1 : 2);

  const Parameters weights(device.open(), built.weights());
  std::set<std::string> programs_run;
  for (const auto& [mode, options] : compile_modes(op_case, dtype)) {
    if (runs_only_f16_matrices(device) && dtype != DType::f16 && options.precision != Precision::f16) continue;
    SCOPED_TRACE(to_string(dtype) + ", " + mode);
    const Executable program = compile(graph, weights, options);
    if (!programs_run.insert(program.graph().to_string() + program.plan()).second) continue;
    // The second run finds the first's leftovers in its arena.
    const NamedTensors actual = run_guarded(program, built.feeds(), 2);
    for (const auto& [name, tensor] : expected) {
      EXPECT_TRUE(is_close(actual.at(name), tensor, case_tolerance(op_case.match, dtype, options))) << name;
    }
  }
}

class OpHarness : public testing::TestWithParam<HarnessRun> {};

TEST_P(OpHarness, MatchesReference) {
  const auto& [device, op_case] = GetParam();
  if (!device.missing.empty()) GTEST_SKIP() << device.missing;
  for (const DType dtype : op_case.dtypes) EXPECT_NO_THROW(expect_match(op_case, dtype, device)) << to_string(dtype);
}

PUMICE_TEST_ON_DEVICES(OpHarness, harness_runs());

}  // namespace
}  // namespace pumice::test
