// External data, malformed files and the limits.

#include "core/platform/file.h"
#include "onnx/models.h"

namespace pumice::onnx::writer {
namespace {

namespace fs = std::filesystem;

class OnnxExternalData : public testing::Test {
 protected:
  void SetUp() override {
    fs::create_directories(folder / "parts");
    platform::write_file(folder / "parts/w.bin", {"abc", bytes_of(Floats{1, 2})});
    platform::write_file(root / "neighbour.bin", {bytes_of(Floats{3, 4})});
  }
  static Bytes graph_reading(const std::string& location, const std::string& offset) {
    return initializer("w", f32, {2}, external_data(location, offset)) + output("w");
  }
  Floats read_from(const std::string& location, const std::string& offset = "0") const {
    platform::write_file(folder / "model.onnx", {model(graph_reading(location, offset))});
    return run(Model(folder / "model.onnx"));
  }
  testing::AssertionResult refuses(const std::string& location, const std::string& offset,
                                   const std::string& part) const {
    return fails_with([&] { read_from(location, offset); }, ErrorKind::invalid_file, part);
  }

  const fs::path root = fresh_folder();
  const fs::path folder = root / "model";
};

TEST_F(OnnxExternalData, IsReadFromASubfolderAtAnyOffset) { EXPECT_EQ(read_from("parts/w.bin", "3"), (Floats{1, 2})); }

TEST_F(OnnxExternalData, StaysInTheModelsFolder) {
  fs::create_symlink("../neighbour.bin", folder / "link.bin");
  for (const std::string& location : Names{"../neighbour.bin", root / "neighbour.bin", "link.bin"}) {
    EXPECT_TRUE(refuses(location, "0", "outside the model's folder")) << location;
  }
  EXPECT_TRUE(is_refused(graph_reading("w.bin", "0"), ErrorKind::invalid_file, "a model in memory"));
}

TEST_F(OnnxExternalData, FollowsTheLinksOfAHubCache) {
  platform::write_file(root / "blob", {model(graph_reading("w.bin", "0"))});
  fs::create_symlink("../blob", folder / "model.onnx");
  fs::create_symlink("../neighbour.bin", folder / "w.bin");
  EXPECT_EQ(run(Model(folder / "model.onnx")), (Floats{3, 4}));
}

TEST_F(OnnxExternalData, MustAllBeThere) {
  EXPECT_TRUE(refuses("absent.bin", "0", "'absent.bin', is missing"));
  EXPECT_TRUE(refuses("parts", "0", "is not a file"));
  EXPECT_TRUE(refuses("parts/w.bin", "4", "at offset 4"));
  EXPECT_TRUE(refuses("parts/w.bin", "18446744073709551615", "does not fit"));
  EXPECT_TRUE(refuses("parts/w.bin", "-1", "external offset '-1'"));
}

TEST(OnnxMalformed, FilesAreNamed) {
  const fs::path path = fresh_folder() / "model.onnx";
  const auto open = [&] { Model(path).graph(); };
  EXPECT_TRUE(fails_with(open, ErrorKind::invalid_file, "model.onnx"));
  for (const char* contents : {"", "version https://git-lfs"}) {
    platform::write_file(path, {contents});
    EXPECT_TRUE(fails_with(open, ErrorKind::invalid_file, "model.onnx: not an ONNX model"));
  }
}

TEST(OnnxMalformed, GraphsAreRefused) {
  const auto refused = [](const std::string& part, const Bytes& graph) {
    return is_refused(graph + output("y"), ErrorKind::invalid_file, part);
  };
  EXPECT_TRUE(refused("takes 8 bytes, but it has 3", initializer("y", f32, {2}, raw_data("abc"))));
  EXPECT_TRUE(refused("but it has 0", initializer("y", f32, {1 << 30, 1 << 20}, "")));
  EXPECT_TRUE(refused("tensor 'y'", initializer("y", f32, {-1}, "")));
  EXPECT_TRUE(refused("'y' is read before", node("Neg", {"y"}, {"y"})));
  EXPECT_TRUE(refused("operand 1 is missing", floats("x", {1}) + node("Add", {"x"}, {"y"})));
  EXPECT_TRUE(refused("'alpha' has the wrong type",
                      floats("x", {1}) + node("Elu", {"x"}, {"y"}, text_attribute("alpha", "1"))));
}

TEST(OnnxLimits, AreErrors) {
  EXPECT_TRUE(is_refused(input("y", f32, Names(17, "1")) + output("y"), ErrorKind::unsupported, "the limit is 16"));
  EXPECT_TRUE(is_refused(integers("one", {1}) + integers("many", {1LL << 32}) +
                             node("Expand", {"one", "many"}, {"wide"}) + node("ReduceMax", {"wide"}, {"n"}) +
                             node("ConstantOfShape", {"n"}, {"y"}) + output("y"),
                         ErrorKind::unsupported, "512 MiB"));
  EXPECT_TRUE(is_refused(
      floats("x", {1, 2}) + floats("scale", {1e9F}) + node("Resize", {"x", "", "scale"}, {"y"}) + output("y"),
      ErrorKind::unsupported, "a table of 2000000000 entries"));
}

TEST(OnnxLimits, BranchesNestThirtyDeep) {
  const auto nested = [](int depth) {
    Bytes graph = node("Neg", {"c"}, {"y"}) + output("y");
    for (int level = 0; level < depth; ++level) {
      graph = node("If", {"c"}, {"y"}, graph_attribute("then_branch", graph) + graph_attribute("else_branch", "")) +
              output("y");
    }
    return floats("c", {1}) + graph;
  };
  EXPECT_EQ(run(parse(nested(30))), Floats{-1});
  EXPECT_TRUE(is_refused(nested(40), ErrorKind::invalid_file, "nested too deeply"));
}

}  // namespace
}  // namespace pumice::onnx::writer
