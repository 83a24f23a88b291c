// Compiles Florence-2-base's pipelines with a real driver, and reads its compiler's statistics. It runs nothing, so
// scripts/test-gpus can give it a make-believe device. PUMICE_GPU names the entry of gpus.h that the driver poses as.

#include <fmt/ranges.h>

#include <cstdlib>
#include <map>

#include "backends/vulkan/backend.h"
#include "vulkan/application.h"
#include "vulkan/gpus.h"

namespace pumice::test {
namespace {

using Statistics = std::map<std::string, std::uint64_t>;

Device adopt_with_statistics(Application& app, vulkan::Requirements& requirements) {
  static VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR feature{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR, nullptr, VK_TRUE};
  static const char* const extension = VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME;
  app.create_device([&](VkDeviceCreateInfo& info) {
    info.pNext = &feature;
    info.enabledExtensionCount = 1;
    info.ppEnabledExtensionNames = &extension;
    requirements.add_to(info);
  });
  app.driver.pipeline_flags = VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR;
  return app.adopt();
}

Statistics statistics_of(const Application& app, VkPipeline pipeline) {
  const VkPipelineExecutableInfoKHR info{VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR, nullptr, pipeline, 0};
  const auto list = [&](auto* count, auto* items) {
    PUMICE_VK(app, GetPipelineExecutableStatisticsKHR)(app.host.handle, &info, count, items);
  };
  Statistics statistics;
  for (const auto& item :
       vulkan::enumerate(list, VkPipelineExecutableStatisticKHR{VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR})) {
    if (item.format == VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_UINT64_KHR) statistics[item.name] = item.value.u64;
  }
  return statistics;
}

/// The sum of whatever counts a compiler gives of registers that it keeps in memory. Nothing if it gives none.
std::optional<std::uint64_t> spills_of(const Statistics& statistics) {
  std::optional<std::uint64_t> spills;
  for (const char* name :
       {"Spills", "Fills", "Spilled VGPRs", "Spilled SGPRs", "Scratch size", "STP Count", "LDP Count"}) {
    if (statistics.contains(name)) spills = spills.value_or(0) + statistics.at(name);
  }
  return spills;
}

TEST(Florence2Base, FitsTheRegisters) {
  const char* name = std::getenv("PUMICE_GPU");
  ASSERT_NE(name, nullptr);
  const RecordedGpu gpu = recorded_gpu(name);
  Application app(false);
  vulkan::Requirements requirements(app.host.physical);
  const Device device = adopt_with_statistics(app, requirements);
  vulkan::VulkanBackend& backend = vulkan::VulkanBackend::of(device);
  EXPECT_EQ(describe(backend.hardware()), describe(gpu.hardware));
  EXPECT_EQ(device.info().precision == Precision::f16, gpu.dtype == DType::f16);

  std::vector<vulkan::Dispatch> dispatches = distinct_base_dispatches(backend.hardware(), gpu.dtype);
  for (const vulkan::Dispatch& dispatch :
       vulkan::dispatch_list_for(base_backward_graph(gpu.dtype), backend.hardware()).dispatches) {
    if (dispatch.cost.name.find("backward") != std::string::npos) dispatches.push_back(dispatch);
  }
  const std::vector<VkPipeline> pipelines = backend.pipelines().get(dispatches);
  for (std::size_t i = 0; i < dispatches.size(); ++i) {
    const vulkan::PipelineKey& key = dispatches[i].pipeline;
    const std::string label = fmt::format("{} {} for {}", key.module->name, key.constants, dispatches[i].cost.name);
    const Statistics statistics = statistics_of(app, pipelines[i]);
    fmt::print("{}: {}\n", label, statistics);
    EXPECT_EQ(spills_of(statistics), 0) << label;
    const std::string_view module = key.module->name;
    if (gpu.least_waves > 0 && (module == "matmul_khr" || module == "attention_khr")) {
      EXPECT_GE(statistics.at("Subgroups per SIMD"), gpu.least_waves) << label;
    }
  }
}

}  // namespace
}  // namespace pumice::test
