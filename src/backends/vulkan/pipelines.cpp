#include "backends/vulkan/pipelines.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "backends/vulkan/cache_file.h"

namespace pumice::vulkan {
namespace {

/// Asks for IEEE behaviour where the device can promise it. GLSL cannot make that conditional, so the instructions are
/// added here: without them a driver may truncate to f16, and may assume that nothing is infinite or NaN.
std::vector<std::uint32_t> with_float_controls(const Module& module, const Adapter& adapter) {
  constexpr std::uint32_t op_entry_point = 15, op_execution_mode = 16, op_capability = 17;
  constexpr std::ptrdiff_t header_words = 5;
  std::vector<std::uint32_t> code(module.code, module.code + module.bytes / 4);
  const auto request = [&](std::uint32_t capability, std::uint32_t mode, std::uint32_t width) {
    auto entry = code.begin() + header_words;
    while ((*entry & 0xFFFF) != op_entry_point) entry += *entry >> 16;
    code.insert(entry + (*entry >> 16), {4U << 16 | op_execution_mode, entry[2], mode, width});
    code.insert(code.begin() + header_words, {2U << 16 | op_capability, capability});
  };
  if (adapter.can_round_f16_to_even) request(4467, 4462, 16);   // RoundingModeRTE
  if (adapter.can_keep_subnormal_f16) request(4464, 4459, 16);  // DenormPreserve
  if (adapter.can_preserve_nan) request(4466, 4461, 32);        // SignedZeroInfNanPreserve
  return code;
}

/// Calls `work` with each index below `count`, on as many threads as help.
template <class Work>
void in_parallel(std::size_t count, Work work) {
  std::atomic<std::size_t> next = 0;
  const auto take_turns = [&] {
    for (std::size_t i = next++; i < count; i = next++) work(i);
  };
  std::vector<std::future<void>> helpers;
  for (std::size_t i = 1; i < std::min<std::size_t>(count, std::thread::hardware_concurrency()); ++i) {
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, take_turns));
  }
  take_turns();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace

Pipelines::Pipelines(const Context& context, const DeviceOptions& options)
    : context_(context),
      layout_(context.device, context.vk.DestroyPipelineLayout),
      cache_(context.device, context.vk.DestroyPipelineCache) {
  const VkPushConstantRange range{VK_SHADER_STAGE_COMPUTE_BIT, 0, max_params_bytes};
  const VkPipelineLayoutCreateInfo layout{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                          .pushConstantRangeCount = 1,
                                          .pPushConstantRanges = &range};
  context.check(context.vk.CreatePipelineLayout(context.device, &layout, nullptr, layout_.out()), "creating a layout");

  identity_ = driver_identity(context.adapter);
  cache_path_ = cache_path(context.adapter, options, "pipelines");
  const std::string saved = read_cache_file(cache_path_, identity_);
  saved_bytes_ = saved.size();
  VkPipelineCacheCreateInfo cache{.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                  .initialDataSize = saved.size(),
                                  .pInitialData = saved.data()};
  if (context.vk.CreatePipelineCache(context.device, &cache, nullptr, cache_.out()) == VK_SUCCESS) return;
  cache.initialDataSize = saved_bytes_ = 0;  // The driver may have refused the saved contents.
  context.check(context.vk.CreatePipelineCache(context.device, &cache, nullptr, cache_.out()),
                "creating a pipeline cache");
}

std::vector<VkPipeline> Pipelines::get(const std::vector<Dispatch>& dispatches) {
  using Slot = std::map<PipelineKey, Entry>::value_type;
  std::vector<Slot*> slots;
  bool any_new = false;
  {
    const std::scoped_lock lock(mutex_);
    for (const Dispatch& dispatch : dispatches) {
      const auto [slot, is_new] = entries_.try_emplace(dispatch.pipeline, context_);
      slots.push_back(&*slot);
      any_new |= is_new;
    }
  }
  if (any_new) {
    std::vector<Slot*> distinct = slots;
    std::ranges::sort(distinct);
    distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
    in_parallel(distinct.size(), [&](std::size_t i) { compile(distinct[i]->first, distinct[i]->second); });
    save();
  }
  std::vector<VkPipeline> pipelines;
  for (Slot* slot : slots) {
    compile(slot->first, slot->second);  // Waits for another thread's compilation, or retries one that failed.
    pipelines.push_back(slot->second.pipeline);
  }
  return pipelines;
}

std::size_t Pipelines::count() const {
  const std::scoped_lock lock(mutex_);
  return entries_.size();
}

void Pipelines::compile(const PipelineKey& key, Entry& entry) {
  const std::scoped_lock lock(entry.compiling);
  if (entry.pipeline != VK_NULL_HANDLE) return;
  const Api& vk = context_.vk;
  const Adapter& adapter = context_.adapter;
  const std::string doing = fmt::format("compiling the {} shader", key.module->name);

  const std::vector<std::uint32_t> code = with_float_controls(*key.module, adapter);
  const VkShaderModuleCreateInfo source{
      .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = 4 * code.size(), .pCode = code.data()};
  Owned<VkShaderModule> module(context_.device, vk.DestroyShaderModule);
  context_.check(vk.CreateShaderModule(context_.device, &source, nullptr, module.out()), doing.c_str());

  std::vector<std::uint32_t> values;
  std::vector<VkSpecializationMapEntry> places;
  const auto specialize = [&](std::size_t id, std::uint32_t value) {
    places.push_back({static_cast<std::uint32_t>(id), static_cast<std::uint32_t>(4 * values.size()), 4});
    values.push_back(value);
  };
  for (std::size_t id = 0; id < key.constants.size(); ++id) specialize(id, key.constants[id]);
  specialize(100, key.watches);  // These two are in shaders/lib/half.glsl.
  specialize(101, adapter.quirks.packs_to_nearest);
  for (std::size_t i = 0; i < key.epilogue.size(); ++i) specialize(102 + i, key.epilogue[i]);
  specialize(106, key.polls);  // In shaders/lib/relay.glsl.
  const VkSpecializationInfo constants{static_cast<std::uint32_t>(places.size()), places.data(), 4 * values.size(),
                                       values.data()};
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroup{
      VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO, nullptr,
      static_cast<std::uint32_t>(adapter.hardware.subgroup)};
  VkComputePipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                   .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                             .pNext = adapter.can_require_subgroup_size ? &subgroup : nullptr,
                                             .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                             .module = module,
                                             .pName = "main",
                                             .pSpecializationInfo = &constants},
                                   .layout = layout_};
  if (adapter.controls_subgroups) info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  context_.check(vk.CreateComputePipelines(context_.device, cache_, 1, &info, nullptr, entry.pipeline.out()),
                 doing.c_str());
}

void Pipelines::save() {
  const std::scoped_lock lock(mutex_);
  std::size_t bytes = 0;
  if (cache_path_.empty() || context_.vk.GetPipelineCacheData(context_.device, cache_, &bytes, nullptr) != VK_SUCCESS ||
      bytes == saved_bytes_) {
    return;
  }
  std::string contents(bytes, '\0');
  if (context_.vk.GetPipelineCacheData(context_.device, cache_, &bytes, contents.data()) != VK_SUCCESS) return;
  contents.resize(bytes);
  write_cache_file(cache_path_, identity_, contents);
  saved_bytes_ = bytes;
}

}  // namespace pumice::vulkan
