// ONNX's own node tests, read from the installed onnx 1.21 package.

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <pumice/error.h>
#include <pumice/onnx.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>

#include "core/platform/file.h"
#include "onnx/cases.h"
#include "onnx/element_types.h"

namespace pumice::onnx {
namespace {

/// Decided from the case alone, so that an importer that refuses too much fails the tests.
enum class Claim { claimed, other_op, other_type, other_opset, random, disputed };

void collect_ops(const GraphSpec& graph, std::set<std::string>& ops) {
  for (const NodeSpec& node : graph.nodes) {
    ops.insert(node.op);
    for (const AttributeSpec& attribute : node.attributes) {
      if (const auto* branch = std::get_if<Subgraph>(&attribute.value)) collect_ops(**branch, ops);
    }
  }
}

std::set<std::string> ops_of(const Case& test) {
  std::set<std::string> ops;
  collect_ops(test.spec.graph, ops);
  return ops;
}

bool casts_to_another_type(const NodeSpec& node) {
  const auto to = std::ranges::find(node.attributes, "to", &AttributeSpec::name);
  return to != node.attributes.end() && !find_element_type(std::get<std::int64_t>(to->value));
}

bool has_our_types(const GraphSpec& graph) {
  const auto is_ours = [](const ValueSpec& value) { return value.is_tensor && find_element_type(value.element_type); };
  return std::ranges::all_of(graph.inputs, is_ours) && std::ranges::all_of(graph.outputs, is_ours) &&
         std::ranges::none_of(graph.nodes, casts_to_another_type);
}

Claim claim_of(const Case& test) {
  static const std::vector<std::string> supported = supported_ops();
  const std::set<std::string> ops = ops_of(test);
  if (!std::ranges::includes(supported, ops)) return Claim::other_op;
  if (!has_our_types(test.spec.graph)) return Claim::other_type;
  if (test.spec.opset > 25 || (test.spec.opset < 7 && ops != std::set<std::string>{"Not"})) {
    return Claim::other_opset;
  }
  // Their expected values wrap around, where the specification and ONNX Runtime saturate.
  if (test.name.starts_with("test_qlinearmatmul") && test.name.find("_int8") != std::string::npos) {
    return Claim::disputed;
  }
  // They expect 1.9e-7, which is NumPy's rounding, where the answer is 0.
  if (test.name.starts_with("test_dft_inverse")) return Claim::disputed;
  // Their expected values come from NumPy's random generator.
  const bool drops =
      test.name.starts_with("test_training_dropout") && test.name.find("zero_ratio") == std::string::npos;
  return drops || test.name.starts_with("test_bernoulli") ? Claim::random : Claim::claimed;
}

class NodeCases : public testing::Test {
 protected:
  void SetUp() override {
    if (!platform::is_folder(PUMICE_ONNX_NODE_TESTS)) {
      GTEST_SKIP() << "no node tests in " << PUMICE_ONNX_NODE_TESTS << "; see docs/onnx.md";
    }
  }
  static const std::vector<Case>& cases() {
    static const std::vector<Case> all = load_cases(PUMICE_ONNX_NODE_TESTS);
    return all;
  }
};

class NodeCasesOnDevice : public NodeCases, public testing::WithParamInterface<test::DeviceUnderTest> {};
PUMICE_TEST_ON_DEVICES(NodeCasesOnDevice, one_tier_of_each_device());

TEST_P(NodeCasesOnDevice, EveryClaimedCasePasses) {
  if (!GetParam().missing.empty()) GTEST_SKIP() << GetParam().missing;
  // Without the validation layers, which would take longer than the cases.
  const Device device = Device::open(GetParam().id, {.pipeline_cache = false, .self_check = false});
  // A software driver takes 0.1 s for each pipeline.
  const bool runs_all = !GetParam().is_software_vulkan || std::getenv("PUMICE_ONNX_ALL_CASES") != nullptr;
  int claimed = 0;
  for (const Case& test : cases()) {
    if (claim_of(test) != Claim::claimed) continue;
    if (claimed++ % 100 != 0 && !runs_all) continue;
    EXPECT_EQ(check_case(test, device), "") << test.name;
  }
  EXPECT_GE(claimed, 1360);
}

TEST_F(NodeCases, EveryClaimedCasePassesAsOneGraphOrAsksForASession) {
  for (const Case& test : cases()) {
    if (claim_of(test) != Claim::claimed) continue;
    const std::string problem = check_case(test, test::reference_device(), {}, Precision::f32, Entry::graph);
    EXPECT_TRUE(problem.empty() || problem.find("needs an onnx::Session") != std::string::npos)
        << test.name << ": " << problem;
  }
}

TEST_F(NodeCases, EveryOtherCaseIsRefusedAsUnsupported) {
  for (const Case& test : cases()) {
    if (claim_of(test) == Claim::claimed || claim_of(test) == Claim::disputed) continue;
    try {
      Model(test.model_path()).graph({.examples = has_our_types(test.spec.graph) ? test.inputs() : NamedTensors()});
      ADD_FAILURE() << test.name << " was imported";
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::unsupported) << test.name << ": " << error.what();
    }
  }
}

TEST_F(NodeCases, ASignedQuantizedProductSaturates) {
  // ONNX Runtime's answer. The case itself expects -236 to wrap to 20.
  const Case test = load_case(PUMICE_ONNX_NODE_TESTS "/test_qlinearmatmul_2D_int8_float32");
  const Tensor y = Session(test.model_path(), Device::open("cpu")).run(test.inputs()).at("y");
  EXPECT_EQ(y.to_vector<std::int64_t>(), (Shape{41, -12, -9, 1, -75, -128}));
}

TEST_F(NodeCases, AnInverseDftDiffersOnlyByTheCasesOwnRounding) {
  for (const char* name : {"/test_dft_inverse", "/test_dft_inverse_opset19"}) {
    const Case test = load_case(PUMICE_ONNX_NODE_TESTS + std::string(name));
    EXPECT_EQ(check_case(test, Device::open("cpu"), {.absolute = 1e-6}), "") << name;
  }
}

using ClaimCounts = std::map<Claim, int>;

std::string table_row(const std::string& name, ClaimCounts counts) {
  std::string refused;
  for (const auto& [claim, why] : {std::pair{Claim::other_type, "type"},
                                   {Claim::other_op, "another op"},
                                   {Claim::other_opset, "opset"},
                                   {Claim::random, "random"},
                                   {Claim::disputed, "disputed"}}) {
    if (counts[claim] > 0) refused += fmt::format("{}{} ({})", refused.empty() ? " " : ", ", counts[claim], why);
  }
  return fmt::format("| {} | {} |{} |\n", name, counts[Claim::claimed], refused);
}

std::string ops_page(const std::vector<Case>& cases) {
  ClaimCounts total;
  std::map<std::string, ClaimCounts> by_op;
  for (const Case& test : cases) {
    const Claim claim = claim_of(test);
    ++total[claim];
    for (const std::string& op : ops_of(test)) ++by_op[op][claim];
  }
  std::string page = fmt::format(
      "# ONNX ops\n\n"
      "<!-- Generated by tests/onnx/node_test.cpp. -->\n\n"
      "Pumice imports {} ops. Of the {} node tests in onnx 1.21, {} pass on the reference, CPU and Vulkan backends,\n"
      "and the rest are refused with an error, but for two kinds. Those marked random expect NumPy's own random\n"
      "numbers. Those marked disputed expect an 8-bit result to wrap around, where the specification and ONNX Runtime\n"
      "saturate it, or expect 1.9e-7 of an inverse DFT whose exact answer is 0.\n\n"
      "A case counts under each op that it uses. A refusal for its type means\n"
      "a sequence, an optional, or an element type that [ONNX import](onnx.md#element-types) does not list.\n\n"
      "| op | cases that pass | other cases (reason) |\n| --- | --- | --- |\n",
      supported_ops().size(), cases.size(), total[Claim::claimed]);
  for (const std::string& op : supported_ops()) {
    page += table_row(op, by_op[op]);
    by_op.erase(op);
  }
  page += table_row("**All cases**", total) + "\n## Not supported\n\n";
  std::string line;
  for (const auto& entry : by_op) {
    if (line.size() + entry.first.size() > 116) page += std::exchange(line, "") + "\n";
    line += (line.empty() ? "" : " ") + entry.first + ",";
  }
  line.back() = '.';
  return page + line + "\n";
}

TEST_F(NodeCases, TheTableInTheDocsIsCurrent) {
  const std::string page = ops_page(cases());
  platform::write_file(PUMICE_ONNX_FRESH_TABLE, {page});
  EXPECT_TRUE(platform::MappedFile("docs/onnx-ops.md").bytes() == page) << "run: cp " PUMICE_ONNX_FRESH_TABLE " docs/";
}

}  // namespace
}  // namespace pumice::onnx
