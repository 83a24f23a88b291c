// pumice-onnx, run as a script would run it.

#include <pumice/npy.h>
#include <sys/wait.h>

#include <cstdlib>

#include "core/platform/file.h"
#include "onnx/cases.h"
#include "onnx/models.h"

namespace pumice::onnx::writer {
namespace {

class OnnxBinary : public testing::Test {
 protected:
  void SetUp() override {
    platform::write_file(folder / "m.onnx",
                         {model(input("x", f32, {"n"}) + input("shape", i64, {"2"}) + node("Neg", {"x"}, {"negated"}) +
                                node("Reshape", {"negated", "shape"}, {"square"}) +
                                node("Abs", {"negated"}, {"absolute"}) + output("square") + output("absolute"))});
    save_npy(folder / "x.npy", Tensor({4}, {1, -2, 3, -4}));
    save_npy(folder / "shape.npy", Tensor({2}, Shape{2, 2}));
  }
  /// The exit status.
  int start(const std::string& arguments, const std::string& device = "cpu") {
    const std::string command = "cd '" + folder.string() + "' && " + environment +
                                " '" PUMICE_ONNX_BINARY "' --device " + device + " " + arguments +
                                " >out.txt 2>err.txt";
    const int status = std::system(command.c_str());
    out = platform::MappedFile(folder / "out.txt").bytes();
    err = platform::MappedFile(folder / "err.txt").bytes();
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  const std::filesystem::path folder = fresh_folder();
  std::string environment;
  std::string out;
  std::string err;
};

TEST_F(OnnxBinary, WritesOutputsInTheGraphsOrder) {
  ASSERT_EQ(start("--input x=x.npy --input shape=shape.npy --output-dir new/results m.onnx"), 0) << err;
  EXPECT_EQ(out, "output_0: square f32[2, 2]\noutput_1: absolute f32[4]\n");
  EXPECT_EQ(load_npy(folder / "new/results/output_0.npy").to_vector<float>(), (Floats{-1, 2, -3, 4}));
  EXPECT_EQ(load_npy(folder / "new/results/output_1.npy").to_vector<float>(), (Floats{1, 2, 3, 4}));
}

TEST_F(OnnxBinary, SaysWhichInputBecameAConstant) {
  ASSERT_EQ(start("--input x=x.npy --input shape=shape.npy --time 1 m.onnx"), 0) << err;
  EXPECT_NE(err.find("input 'shape' decide a shape or a branch, so it is a constant"), std::string::npos) << err;
  EXPECT_EQ(err.find("input 'x'"), std::string::npos) << err;
}

TEST_F(OnnxBinary, ConvertsInputsAndWritesTheModelsOwnTypes) {
  platform::write_file(folder / "m.onnx", {model(input("x", f32, {"2"}) + input("n", u64, {"1"}) +
                                                 node("Cast", {"x"}, {"audio"}, integer_attribute("to", i16)) +
                                                 node("Cast", {"n"}, {"real"}, integer_attribute("to", f64)) +
                                                 output("audio") + output("real"))});
  save_npy(folder / "x.npy", Tensor({2}, {-32'768, 5}), "i16");
  save_npy(folder / "n.npy", Tensor({1}, Shape{-1}), "u64");
  const std::string arguments = "--input x=x.npy --input n=n.npy --output-dir . m.onnx";
  ASSERT_EQ(start(arguments), 0) << err;
  EXPECT_EQ(out, "output_0: audio i16[2]\noutput_1: real f64[1]\n");
  EXPECT_NE(err.find("doubles, which are computed in f32"), std::string::npos) << err;
  std::string type;
  EXPECT_EQ(load_npy(folder / "output_0.npy", type).to_vector<float>(), (Floats{-32'768, 5}));
  EXPECT_EQ(type, "i16");
  EXPECT_EQ(load_npy(folder / "output_1.npy", type).to_vector<float>(), Floats{0x1p64F});
  EXPECT_EQ(type, "f64");

  save_npy(folder / "n.npy", Tensor({1}, Shape{-1}));
  EXPECT_EQ(start(arguments), 1);
  EXPECT_NE(err.find("input 'n' is u64, but it was given i64, and an entry is negative"), std::string::npos) << err;
}

TEST_F(OnnxBinary, RunsACut) {
  ASSERT_EQ(start("--from negated --input negated=x.npy --input shape=shape.npy --to square --output-dir . m.onnx"), 0)
      << err;
  EXPECT_EQ(load_npy(folder / "output_0.npy").to_vector<float>(), (Floats{1, -2, 3, -4}));
}

TEST_F(OnnxBinary, TimesAndPrintsWithoutInputs) {
  ASSERT_EQ(start("--dim n=7 --to absolute --print m.onnx"), 0) << err;
  EXPECT_NE(out.find("negate"), std::string::npos) << out;
  ASSERT_EQ(start("--dim n=7 --to absolute --time 3 m.onnx"), 0) << err;
  EXPECT_NE(out.find("median of 3 runs: "), std::string::npos) << out;
  EXPECT_NE(out.find(" ms\nfrom host to host: "), std::string::npos) << out;
}

TEST_F(OnnxBinary, ListsInputsOutputsAndTensors) {
  ASSERT_EQ(start("--list m.onnx"), 0) << err;
  EXPECT_EQ(out, "input: x f32[n]\ninput: shape i64[2]\noutput: square\noutput: absolute\n");
  ASSERT_EQ(start("--list-tensors m.onnx"), 0) << err;
  EXPECT_EQ(out, "negated\nsquare\nabsolute\n");
}

TEST_F(OnnxBinary, TakesAFileByItsHubName) {
  const std::string commit(40, 'a');
  const auto repository = folder / "cache/models--owner--name";
  std::filesystem::create_directories(repository / "snapshots" / commit / "onnx");
  std::filesystem::create_directories(repository / "refs");
  platform::write_file(repository / "refs/main", {commit});
  std::filesystem::rename(folder / "m.onnx", repository / "snapshots" / commit / "onnx/m.onnx");
  environment = "HF_HUB_OFFLINE=1 HF_HUB_CACHE=cache";
  ASSERT_EQ(start("--list-tensors owner/name/onnx/m.onnx"), 0) << err;
  EXPECT_EQ(out, "negated\nsquare\nabsolute\n");
  EXPECT_EQ(start("--list-tensors owner/name/absent.onnx"), 1);
}

TEST_F(OnnxBinary, ExitsWithOneForABadInputAndTwoForABadCommandLine) {
  EXPECT_EQ(start("--dim n=4 --input shape=shape.npy --output-dir . m.onnx"), 1);
  EXPECT_NE(err.find("add --input x=FILE.npy"), std::string::npos) << err;
  EXPECT_EQ(start("absent.onnx"), 1);
  for (const char* arguments : {"", "m.onnx m.onnx", "--input x.npy m.onnx", "--dim n=-1 m.onnx", "--time 0 m.onnx"}) {
    EXPECT_EQ(start(arguments), 2) << arguments;
    EXPECT_EQ(out, "");
  }
}

class OnnxBinaryOnDevice : public OnnxBinary, public testing::WithParamInterface<test::DeviceUnderTest> {};
PUMICE_TEST_ON_DEVICES(OnnxBinaryOnDevice, one_tier_of_each_device());

TEST_P(OnnxBinaryOnDevice, AnOverflowIsAnErrorInF16AndARerunUnderAuto) {
  if (!GetParam().missing.empty()) GTEST_SKIP() << GetParam().missing;
  // down(silu(gate x) * up x), with identities for weights, is close to x^2: 90,000 and 160,000 both pass f16.
  Floats identity(64);
  for (std::size_t i = 0; i < identity.size(); i += 9) identity[i] = 1;
  Bytes graph = input("x", f32, {"1", "8"});
  for (const char* name : {"gate", "up", "down"}) graph += initializer(name, f32, {8, 8}, raw_data(bytes_of(identity)));
  graph += node("MatMul", {"x", "gate"}, {"g"}) + node("MatMul", {"x", "up"}, {"u"}) + node("Sigmoid", {"g"}, {"s"}) +
           node("Mul", {"g", "s"}, {"silu"}) + node("Mul", {"silu", "u"}, {"hidden"}, node_name("/mlp/Mul")) +
           node("MatMul", {"hidden", "down"}, {"logits"}, node_name("/mlp/down")) +
           node("ArgMax", {"logits"}, {"class"}, integer_attribute("axis", 1)) + output("class");
  platform::write_file(folder / "m.onnx", {model(graph)});
  save_npy(folder / "x.npy", Tensor({1, 8}, {1, 300, 2, 3, 4, 400, 5, 6}));
  const std::string arguments = "--input x=x.npy --output-dir . m.onnx";

  EXPECT_EQ(start("--precision f16 " + arguments, GetParam().id), 1);
  EXPECT_NE(err.find("node '/mlp/"), std::string::npos) << err;
  EXPECT_FALSE(std::filesystem::exists(folder / "output_0.npy"));

  ASSERT_EQ(start(arguments, GetParam().id), 0) << err;
  EXPECT_EQ(load_npy(folder / "output_0.npy").to_vector<float>(), Floats{5});
  const bool starts_in_f16 = GetParam().open().info().precision == Precision::f16;
  EXPECT_EQ(err.find("running again in f32") != std::string::npos, starts_in_f16) << err;
}

}  // namespace
}  // namespace pumice::onnx::writer
