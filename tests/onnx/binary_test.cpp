// pumice-onnx, run as a script would run it.

#include <pumice/npy.h>
#include <sys/wait.h>

#include <cstdlib>

#include "io/file.h"
#include "onnx/models.h"

namespace pumice::onnx::writer {
namespace {

class OnnxBinary : public testing::Test {
 protected:
  void SetUp() override {
    io::write_file(folder / "m.onnx",
                   {model(input("x", f32, {"n"}) + input("shape", i64, {"2"}) + node("Neg", {"x"}, {"negated"}) +
                          node("Reshape", {"negated", "shape"}, {"square"}) + node("Abs", {"negated"}, {"absolute"}) +
                          output("square") + output("absolute"))});
    save_npy(folder / "x.npy", Tensor({4}, {1, -2, 3, -4}));
    save_npy(folder / "shape.npy", Tensor({2}, Shape{2, 2}));
  }
  /// The exit status.
  int start(const std::string& arguments) {
    const std::string command =
        "cd '" + folder.string() + "' && '" PUMICE_ONNX_BINARY "' --device cpu " + arguments + " >out.txt 2>err.txt";
    const int status = std::system(command.c_str());
    out = io::MappedFile(folder / "out.txt").bytes();
    err = io::MappedFile(folder / "err.txt").bytes();
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  const std::filesystem::path folder = fresh_folder();
  std::string out;
  std::string err;
};

TEST_F(OnnxBinary, WritesOutputsInTheGraphsOrder) {
  ASSERT_EQ(start("--input x=x.npy --input shape=shape.npy --output-dir new/results m.onnx"), 0) << err;
  EXPECT_EQ(out, "output_0: square f32[2, 2]\noutput_1: absolute f32[4]\n");
  EXPECT_EQ(load_npy(folder / "new/results/output_0.npy").to_vector<float>(), (Floats{-1, 2, -3, 4}));
  EXPECT_EQ(load_npy(folder / "new/results/output_1.npy").to_vector<float>(), (Floats{1, 2, 3, 4}));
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

}  // namespace
}  // namespace pumice::onnx::writer
