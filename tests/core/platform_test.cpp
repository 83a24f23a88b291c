// What the platform layer promises on every system. On Windows this program's code page is not UTF-8, as Python's is
// not.

#include <pumice/pumice.h>

#include "core/platform/file.h"
#include "core/platform/system.h"
#include "support/errors.h"
#include "support/scratch.h"

namespace pumice::platform {
namespace {

std::string text_in(const std::string& path) { return read_file(path, 1 << 20); }

std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  for (const FolderEntry& entry : list_folder(folder)) names.push_back(entry.name);
  return names;
}

TEST(Platform, TakesLongPathsInAnyScript) {
  const test::Scratch scratch;
  const std::string top = scratch.path("模型 é"), folder = top + "/" + std::string(200, 'a');
  const std::string name = std::string(100, 'b') + "🙂.safetensors", path = folder + "/" + name;
  make_parent_folders(path);
  save_safetensors(path, {{"w", Tensor({2}, {3, 4})}});
  EXPECT_EQ(names_in(folder), std::vector{name});
  EXPECT_EQ(kind_of(folder), FileKind::folder);
  EXPECT_EQ(size_of(path), text_in(path).size());
  EXPECT_EQ(open_safetensors(folder)->read("w").values<float>()[1], 4);
  EXPECT_EQ(real_path(folder + "/../новый/"), real_path(scratch.folder()) + "/模型 é/новый");
  PUMICE_EXPECT_ERROR(text_in(top + "/нет"), "нет: cannot open");
  PUMICE_EXPECT_ERROR(list_folder(top + "/нет"), "нет: cannot list");
  PUMICE_EXPECT_ERROR(make_parent_folders(path + "/below"), "cannot create the folder");
  EXPECT_TRUE(remove_file(path));
  EXPECT_FALSE(exists(path));
}

TEST(Platform, ReplacesAFileWholeAndLeavesNoOther) {
  const test::Scratch scratch;
  const std::string path = scratch.path("file"), bytes("one\n\x1a\r\n\0", 8);
  write_file(path, {"a longer first text"});
  write_file(path, {bytes, "two"});
  EXPECT_EQ(text_in(path), bytes + "two");
  make_parent_folders(scratch.path("folder/"));
  PUMICE_EXPECT_ERROR(write_file(scratch.path("folder"), {"text"}), "folder: ");
  PUMICE_EXPECT_ERROR(write_file(scratch.path("missing/file"), {"text"}), "missing/file: cannot open");
  EXPECT_EQ(names_in(scratch.folder()), (std::vector<std::string>{"file", "folder"}));
}

TEST(Platform, LocksKeepOutOtherLocksButNoReaderOrWriter) {
  const test::Scratch scratch;
  const std::string path = scratch.write("file", "a");
  File second = File::for_appending(path);
  {
    File first = File::for_appending(path);
    first.lock_byte(0);
    EXPECT_TRUE(first.try_lock_byte(1));
    EXPECT_FALSE(second.try_lock_byte(0));
    second.write("b");
    first.write("c");
    EXPECT_EQ(text_in(path), "abc");
    first.unlock_byte(0);
    EXPECT_TRUE(second.try_lock_byte(0));
    EXPECT_FALSE(second.try_lock_byte(1));
  }
  EXPECT_TRUE(second.try_lock_byte(1));

  File holder = File::for_appending(scratch.path("lock"));
  EXPECT_TRUE(holder.try_lock());
  EXPECT_FALSE(File::for_appending(scratch.path("lock")).try_lock());
}

TEST(Platform, AnOpenFileCanBeCutAndKnowsWhenItIsRenamed) {
  const test::Scratch scratch;
  File file = File::for_appending(scratch.write("file", "abc"));
  file.truncate(1);
  file.seek(0);
  file.write("z");
  EXPECT_TRUE(file.is_at_path());
  rename_file(file.path(), scratch.path("moved"));
  write_file(file.path(), {"new"});
  EXPECT_FALSE(file.is_at_path());
  EXPECT_EQ(text_in(scratch.path("moved")), "az");
}

TEST(Platform, LinksAndCopiesFiles) {
  const test::Scratch scratch;
  const std::string blob = scratch.write("blobs/a", "contents"), copy = scratch.write("snapshot/copy", "old");
  EXPECT_TRUE(link_file("../blobs/a", scratch.path("snapshot/link")));
  EXPECT_TRUE(copy_file(blob, copy));
  File::for_appending(blob).write("!");
  EXPECT_EQ(text_in(scratch.path("snapshot/link")), "contents!");
  EXPECT_EQ(text_in(copy), "contents");
}

TEST(Platform, AShardCannotLeaveItsFolderByEitherSlash) {
  const test::Scratch scratch;
  save_safetensors(scratch.path("outside.safetensors"), {{"w", Tensor({1}, {1})}});
  const std::string index = scratch.write("in/index.json", R"({"weight_map": {"w": "..\\outside.safetensors"}})");
  PUMICE_EXPECT_ERROR(open_safetensors(index), reserved_in_names.empty() ? "cannot open" : "in the index's folder");
}

TEST(Platform, DescribesTheMachine) {
  EXPECT_GT(physical_memory_bytes(), std::size_t{1} << 28);
  EXPECT_EQ(environment({"PUMICE_NO_SUCH_VARIABLE"}), "");
  EXPECT_NE(environment({"PUMICE_NO_SUCH_VARIABLE", "PATH"}), "");
  std::string reason;
  EXPECT_EQ(load_function("no-such-library", "main", reason), nullptr);
  EXPECT_NE(reason.find("no-such-library"), std::string::npos);
}

}  // namespace
}  // namespace pumice::platform
