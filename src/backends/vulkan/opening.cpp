#include "backends/vulkan/opening.h"

#include "backends/vulkan/cache_file.h"
#include "backends/vulkan/self_check.h"
#include "backends/vulkan/tuning.h"
#include "core/check.h"

namespace pumice::vulkan {
namespace {

/// The result of one tier's self-check, kept on disk until the driver or Pumice changes.
class SavedVerdict {
 public:
  SavedVerdict(const Adapter& adapter, const DeviceOptions& options)
      : path_(cache_path(adapter, options, fmt::format("self-check-{}", to_string(adapter.info.tier)))),
        identity_(fmt::format("{} {}", findings_identity(adapter), adapter.hardware.relays)) {}

  /// As `self_check` returned it, if it has run.
  std::optional<std::string> load() const {
    const std::string text = read_cache_file(path_, identity_);
    if (text.empty()) return std::nullopt;
    return text == passed ? "" : text;
  }

  void save(const std::string& fault) const { write_cache_file(path_, identity_, fault.empty() ? passed : fault); }

 private:
  static constexpr const char* passed = "passed";
  std::string path_, identity_;
};

/// Configures the adapter for each tier in turn, until `fault_of_tier` finds nothing wrong.
template <class Attempt>
void step_down_until(Adapter& adapter, const DeviceOptions& options, Attempt fault_of_tier) {
  load_tuning(adapter, options);
  while (true) {
    adapter.configure(options);
    const Tier tier = adapter.info.tier;
    const auto is_last = [&] { return options.tier != Tier::automatic || tier == Tier::portable; };
    std::string reason;
    try {
      const std::string fault = fault_of_tier();
      if (fault.empty()) return;
      reason = fmt::format("the {} tier failed its self-check: {}", to_string(tier), fault);
    } catch (const Error& error) {
      // A driver's error may pass, so it is not saved.
      if (error.kind() != ErrorKind::device || is_last()) throw;
      reason = fmt::format("the {} tier failed: {}", to_string(tier), error.what());
    }
    if (is_last()) fail(ErrorKind::unsupported, "cannot use {}: {}", adapter.info.description, reason);
    std::erase_if(adapter.info.tiers, [&](Tier other) { return other >= tier; });
    add_note(adapter.info.note, reason);
  }
}

std::shared_ptr<VulkanBackend> open_unchecked(const std::shared_ptr<Instance>& instance, const Adapter& adapter,
                                              const DeviceOptions& options) {
  return std::make_shared<VulkanBackend>(std::make_unique<Context>(instance, adapter), options);
}

/// The fault of the adapter's tier, if any. `opened` gets the device, if one was needed to find out and it passed.
std::string verdict_on(const std::shared_ptr<Instance>& instance, const Adapter& adapter, const DeviceOptions& options,
                       std::shared_ptr<VulkanBackend>& opened) {
  if (!options.self_check) return {};
  const SavedVerdict saved(adapter, options);
  if (const std::optional<std::string> fault = saved.load()) return *fault;
  const std::shared_ptr<VulkanBackend> backend = open_unchecked(instance, adapter, options);
  backend->keep_to_tier(true);
  std::string fault = self_check(backend);
  saved.save(fault);
  backend->keep_to_tier(options.tier != Tier::automatic);
  if (fault.empty()) opened = backend;
  return fault;
}

}  // namespace

std::shared_ptr<VulkanBackend> open_working_tier(const std::shared_ptr<Instance>& instance, Adapter adapter,
                                                 const DeviceOptions& options) {
  std::shared_ptr<VulkanBackend> backend;
  step_down_until(adapter, options, [&] {
    std::string fault = verdict_on(instance, adapter, options, backend);
    if (fault.empty() && !backend) backend = open_unchecked(instance, adapter, options);
    return fault;
  });
  if (options.tune) tune(backend, options);
  return backend;
}

Adapter with_working_tier(const std::shared_ptr<Instance>& instance, Adapter adapter, const DeviceOptions& options) {
  PUMICE_CHECK(!options.tune, "adopt: an application's device cannot be tuned; tune it once with Device::open");
  std::shared_ptr<VulkanBackend> unwanted;
  step_down_until(adapter, options, [&] { return verdict_on(instance, adapter, options, unwanted); });
  return adapter;
}

}  // namespace pumice::vulkan
