#include <fstream>
#include <sstream>

#include "vulkan/application.h"
#include "vulkan/scratch_folder.h"

namespace pumice::test {
namespace {

class PipelineCache : public VulkanTest {
 protected:
  /// Runs on a newly adopted device, and returns how many bytes of the cache reached the driver.
  std::size_t bytes_loaded(Application& app) const {
    EXPECT_TRUE(works(app.adopt({.cache_folder = folder.path})));
    return app.driver.cache_bytes_given;
  }

  std::filesystem::path file() const { return *std::filesystem::directory_iterator(folder.path); }

  const VulkanScratchFolder folder;
};

TEST_F(PipelineCache, ADamagedFileNeverReachesTheDriverAndIsReplaced) {
  Application app;
  EXPECT_EQ(bytes_loaded(app), 0);
  const std::string good = (std::ostringstream() << std::ifstream(file(), std::ios::binary).rdbuf()).str();
  std::string flipped = good;
  flipped.back() ^= 1;
  for (const std::string& bad : {flipped, good.substr(0, good.size() - 1), std::string()}) {
    std::ofstream(file(), std::ios::binary) << bad;
    EXPECT_EQ(bytes_loaded(app), 0);
  }
  EXPECT_GT(bytes_loaded(app), 0);
}

PFN_vkGetInstanceProcAddr older_driver = nullptr;
PFN_vkGetPhysicalDeviceProperties older_properties = nullptr;

void newer_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties* properties) {
  older_properties(device, properties);
  ++properties->driverVersion;
}

PFN_vkVoidFunction newer_driver(VkInstance instance, const char* name) {
  if (std::string_view(name) != "vkGetPhysicalDeviceProperties") return older_driver(instance, name);
  return reinterpret_cast<PFN_vkVoidFunction>(newer_properties);
}

TEST_F(PipelineCache, ThatOfAnotherDriverVersionIsReplaced) {
  Application app;
  bytes_loaded(app);
  older_properties = PUMICE_VK(app, GetPhysicalDeviceProperties);
  older_driver = app.host.physical.get_instance_proc_addr;
  app.host.physical.get_instance_proc_addr = newer_driver;
  EXPECT_EQ(bytes_loaded(app), 0);
  EXPECT_GT(bytes_loaded(app), 0);
}

TEST_F(PipelineCache, OneThatTheDriverRefusesIsLeftOut) {
  Application app;
  bytes_loaded(app);
  app.driver.create_cache.arm(VK_ERROR_INITIALIZATION_FAILED);
  EXPECT_EQ(bytes_loaded(app), 0);
}

TEST_F(PipelineCache, NeedNotBeWritable) {
  Application app;
  std::ofstream(folder.path / "file") << "kept";  // Not even root can make a folder under this.
  EXPECT_TRUE(works(app.adopt({.cache_folder = folder.path / "file" / "cache"})));
  EXPECT_EQ(std::filesystem::file_size(folder.path / "file"), 4);
}

TEST_F(PipelineCache, CanBeSwitchedOff) {
  Application app;
  EXPECT_TRUE(works(app.adopt({.pipeline_cache = false, .cache_folder = folder.path})));
  EXPECT_TRUE(std::filesystem::is_empty(folder.path));
}

}  // namespace
}  // namespace pumice::test
