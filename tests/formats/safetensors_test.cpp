#include <pumice/safetensors.h>

#include <unistd.h>

#include <numeric>

#include "support/errors.h"
#include "support/scratch.h"

namespace pumice::test {
namespace {

std::string safetensors_bytes(const std::string& header, const std::string& data) {
  const std::uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + data;
}

std::string tensor_entry(const std::string& dtype, const std::string& shape, const std::string& offsets) {
  return R"({"dtype": ")" + dtype + R"(", "shape": [)" + shape + R"(], "data_offsets": [)" + offsets + "]}";
}

class Safetensors : public testing::Test {
 protected:
  auto open_bytes(const std::string& bytes) { return open_safetensors(scratch_.write("w.safetensors", bytes)); }
  auto open_entry(const std::string& entry) {
    return open_bytes(safetensors_bytes(R"({"w": )" + entry + "}", "12345678"));
  }
  void save_one(const std::string& file, const std::string& name, float value) {
    save_safetensors(scratch_.path(file), {{name, Tensor({1}, {value})}});
  }

  Scratch scratch_;
  const std::string fixture_ = "tests/data/formats/all.safetensors";
};

TEST_F(Safetensors, ReadsEveryRealDtypeThatPythonWrites) {
  const auto weights = open_safetensors(fixture_);
  std::vector<float> count(24);
  std::iota(count.begin(), count.end(), 0.0F);
  for (const char* name : {"f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"}) {
    EXPECT_EQ(weights->read(name).to_vector<float>(), count) << name;
    EXPECT_EQ(weights->type(name), weights->read(name).type()) << name;
  }
  EXPECT_EQ(to_string(weights->type("f2")), "f16[2, 3, 4]");
  EXPECT_EQ(weights->type("b1").dtype, DType::boolean);
  EXPECT_EQ(weights->read("scalar").to_vector<float>(), std::vector{7.0F});
  EXPECT_EQ(weights->read("empty").shape(), (Shape{0, 3}));
  EXPECT_FALSE(weights->contains("__metadata__"));
  PUMICE_EXPECT_ERROR(weights->read("c8"), "'c8'", "unsupported dtype C64");
  PUMICE_EXPECT_ERROR(weights->read("absent"), "all.safetensors", "'absent' is missing");
}

TEST_F(Safetensors, SavedTensorsComeBackAndOutliveTheirSource) {
  const Tensor values({3}, {1, 0, 3});
  save_safetensors(
      scratch_.path("w.safetensors"),
      {{"bytes", values.to(DType::u8)}, {"größe\"", values.to(DType::bf16)}, {"wide", values.to(DType::i64)}});
  for (const char* name : {"bytes", "größe\"", "wide"}) {
    const Tensor tensor = open_safetensors(scratch_.folder())->read(name);
    EXPECT_EQ(tensor.to_vector<float>(), values.to_vector<float>()) << name;
  }
  PUMICE_EXPECT_ERROR(save_safetensors(scratch_.path("x"), {{"__metadata__", values}}), "__metadata__");
  PUMICE_EXPECT_ERROR(save_safetensors(scratch_.path("no/x"), {}), "no/x: cannot open");
}

TEST_F(Safetensors, CopiesAnUnalignedTensor) {
  std::string header = R"({"w": )" + tensor_entry("I32", "1", "1, 5") + "}";
  header.resize(80, ' ');
  const Tensor tensor = open_bytes(safetensors_bytes(header, {0, 5, 1, 0, 0}))->read("w");
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(tensor.data()) % 4, 0U);
  EXPECT_EQ(tensor.values<std::int32_t>()[0], 261);
}

TEST_F(Safetensors, RejectsEveryTruncation) {
  const std::string whole = contents_of(fixture_);
  for (std::size_t bytes = 0; bytes < whole.size(); bytes += bytes < 10 ? 1 : 97) {
    PUMICE_EXPECT_ERROR(open_bytes(whole.substr(0, bytes)), "w.safetensors", "truncated") << bytes;
  }
}

TEST_F(Safetensors, RejectsMalformedEntries) {
  PUMICE_EXPECT_ERROR(open_entry(tensor_entry("F32", "3", "0, 8")), "'w'", "8 bytes", "F32[3]");
  PUMICE_EXPECT_ERROR(open_entry(tensor_entry("F32", "-2", "0, 8")), "'w'", "'shape'");
  PUMICE_EXPECT_ERROR(open_entry(tensor_entry("F32", "4611686018427387904", "0, 0")), "does not match");
  PUMICE_EXPECT_ERROR(open_entry(tensor_entry("F32", "2", "8, 0")), "not a range");
  PUMICE_EXPECT_ERROR(open_entry(tensor_entry("F32", "2", "0, 18446744073709551615")), "'data_offsets'");
  PUMICE_EXPECT_ERROR(open_entry("5"), "'w' has no dtype");
  PUMICE_EXPECT_ERROR(open_entry(tensor_entry("U8", "5", "0, 5") + R"(, "v": )" + tensor_entry("U8", "4", "4, 8")),
                      "'w' overlaps 'v'");
  PUMICE_EXPECT_ERROR(open_entry(std::string(100000, '[')), "nested more than 64");
  PUMICE_EXPECT_ERROR(open_entry("\xFF"), "not valid JSON");
}

TEST_F(Safetensors, SaysWhatOtherFilesAre) {
  PUMICE_EXPECT_ERROR(open_bytes("<html>Not found</html>"), "not a safetensors file");
  PUMICE_EXPECT_ERROR(open_bytes("version https://git-lfs.example/spec/v1"), "git lfs pull");
  PUMICE_EXPECT_ERROR(open_bytes("PK\3\4 and an archive"), "pickle", "save_file");
  PUMICE_EXPECT_ERROR(open_safetensors(scratch_.path("absent")), "absent", "No such file");
}

TEST_F(Safetensors, FindsTheWeightsInAFolder) {
  PUMICE_EXPECT_ERROR(open_safetensors(scratch_.folder()), "no model.safetensors");
  scratch_.write("pytorch_model.bin", "");
  PUMICE_EXPECT_ERROR(open_safetensors(scratch_.folder()), "pytorch_model.bin", "Convert");
  save_one("one.safetensors", "a", 1);
  save_one("two.safetensors", "b", 2);
  PUMICE_EXPECT_ERROR(open_safetensors(scratch_.folder()), "one.safetensors, two.safetensors");
  scratch_.write("model.safetensors.index.json", R"({"weight_map": {"a": "one.safetensors", "b": "two.safetensors"}})");
  EXPECT_EQ(open_safetensors(scratch_.folder())->names(), (std::vector<std::string>{"a", "b"}));
  EXPECT_EQ(open_safetensors(scratch_.folder())->read("b").values<float>()[0], 2);
}

TEST_F(Safetensors, RejectsAWrongIndex) {
  save_one("one.safetensors", "a", 1);
  const auto open_index = [&](const std::string& map) {
    return open_safetensors(scratch_.write("index.json", R"({"weight_map": )" + map + "}"));
  };
  PUMICE_EXPECT_ERROR(open_index(R"({"b": "one.safetensors"})"), "one.safetensors", "'b' is missing");
  PUMICE_EXPECT_ERROR(open_index(R"({"a": "two.safetensors"})"), "two.safetensors", "No such file");
  PUMICE_EXPECT_ERROR(open_index(R"({"a": "../one.safetensors"})"), "in the index's folder");
  PUMICE_EXPECT_ERROR(open_index("NaN"), "needs a 'weight_map'");
}

TEST_F(Safetensors, AReleasedTensorLeavesResidentMemory) {
  const auto resident_bytes = [] {
    std::int64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    return pages * ::sysconf(_SC_PAGESIZE);
  };
  constexpr std::int64_t bytes = 32 << 20;
  save_safetensors(scratch_.path("w.safetensors"), {{"w", Tensor(DType::u8, {bytes})}});
  const auto weights = open_safetensors(scratch_.folder());
  Tensor tensor = weights->read("w");
  for (std::int64_t at = 0; at < bytes; at += 4096) ASSERT_EQ(tensor.values<std::uint8_t>()[at], 0);
  const std::int64_t while_held = resident_bytes();
  tensor = Tensor();
  EXPECT_GT(while_held - resident_bytes(), bytes * 3 / 4);
}

}  // namespace
}  // namespace pumice::test
