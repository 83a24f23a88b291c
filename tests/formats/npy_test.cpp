#include <pumice/npy.h>

#include <filesystem>

#include "support/errors.h"
#include "support/scratch.h"

namespace pumice::test {
namespace {

std::string npy_fixture(const std::string& name) { return "tests/data/formats/" + name + ".npy"; }

TEST(Npy, ReadsEveryFormThatNumPyWrites) {
  for (const char* name : {"f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "big_endian", "fortran",
                           "version_2", "version_3"}) {
    const Tensor tensor = load_npy(npy_fixture(name));
    ASSERT_EQ(tensor.shape(), (Shape{2, 3, 4})) << name;
    for (int i = 0; i < 24; ++i) EXPECT_EQ(tensor.to_vector<std::int32_t>()[i], i) << name;
  }
  EXPECT_EQ(load_npy(npy_fixture("f8")).dtype(), DType::f32);
  EXPECT_EQ(load_npy(npy_fixture("u4")).dtype(), DType::i64);
}

TEST(Npy, WritesTheBytesThatNumPyDoes) {
  const Scratch scratch;
  for (const char* name : {"f2", "f4", "i1", "i4", "i8", "u1", "b1", "scalar", "vector", "empty"}) {
    save_npy(scratch.path("x.npy"), load_npy(npy_fixture(name)));
    EXPECT_EQ(contents_of(scratch.path("x.npy")), contents_of(npy_fixture(name))) << name;
  }
  save_npy(scratch.path("x.npy"), load_npy(npy_fixture("f4")).to(DType::bf16));
  EXPECT_EQ(contents_of(scratch.path("x.npy")), contents_of(npy_fixture("f4")));
}

TEST(Npy, WritesTheTypesThatHaveNoDtype) {
  const Scratch scratch;
  const std::string path = scratch.path("x.npy");
  for (const char* name : {"f8", "i2", "u2", "u4", "u8"}) {
    std::string type;
    const Tensor tensor = load_npy(npy_fixture(name), type);
    save_npy(path, tensor, type);
    EXPECT_EQ(contents_of(path), contents_of(npy_fixture(name))) << name;
  }
  PUMICE_EXPECT_ERROR(save_npy(path, Tensor({1}, std::vector{-1}), "u16"), "u16 cannot hold -1");
  PUMICE_EXPECT_ERROR(save_npy(path, Tensor(), "short"), "no element type is named 'short'");
}

/// The files are sparse, and larger than any memory.
TEST(Npy, ReadsNoMoreThanItNeeds) {
  const Scratch scratch;
  const auto load_padded = [&](const std::string& start) {
    const std::string path = scratch.write("x.npy", start);
    std::filesystem::resize_file(path, std::uint64_t{1} << 40);
    return load_npy(path);
  };
  std::string whole = contents_of(npy_fixture("f4"));
  PUMICE_EXPECT_ERROR(load_padded("RIFF"), "not a .npy file");
  EXPECT_EQ(load_padded(whole).shape(), (Shape{2, 3, 4}));
  const std::string longer = "(1099511627776,), }";
  PUMICE_EXPECT_ERROR(load_padded(whole.replace(whole.find("(2,"), longer.size(), longer)), "too few");
}

TEST(Npy, RejectsWhatItCannotRead) {
  const Scratch scratch;
  const std::string whole = contents_of(npy_fixture("f4"));
  const auto load_edited = [&](const std::string& from, const std::string& to) {
    return load_npy(scratch.write("x.npy", std::string(whole).replace(whole.find(from), to.size(), to)));
  };
  PUMICE_EXPECT_ERROR(load_npy(npy_fixture("c8")), "c8.npy", "unsupported dtype '<c8'");
  PUMICE_EXPECT_ERROR(load_npy(npy_fixture("structured")), "structured arrays");
  PUMICE_EXPECT_ERROR(load_npy(scratch.write("x.npy", "PK\3\4")), ".npz");
  PUMICE_EXPECT_ERROR(load_npy(scratch.folder()), "is a folder");
  PUMICE_EXPECT_ERROR(load_edited("NUMPY", "LUMPY"), "not a .npy file");
  PUMICE_EXPECT_ERROR(load_edited("(2,", "(-2"), "'shape'");
  PUMICE_EXPECT_ERROR(load_edited("(2,", "(4294967296, 4294967296)"), "too few");
  PUMICE_EXPECT_ERROR(load_edited("False", "Maybe"), "'fortran_order'");
  for (std::size_t bytes = 6; bytes < whole.size(); ++bytes) {
    PUMICE_EXPECT_ERROR(load_npy(scratch.write("x.npy", whole.substr(0, bytes))), "x.npy", "truncated") << bytes;
  }
}

}  // namespace
}  // namespace pumice::test
