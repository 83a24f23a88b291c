#include "backends/vulkan/visible_gpu.h"

#include <algorithm>
#include <vector>

#include "core/check.h"
#include "core/platform/system.h"
#include "core/text.h"
#include "core/utf8.h"

namespace pumice::vulkan {
namespace {

/// As `nvidia-smi -L` prints it.
std::string uuid_text(const Uuid& uuid) {
  std::string text = "GPU";
  for (std::size_t i = 0; i < uuid.size(); ++i) {
    const bool starts_group = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
    text += fmt::format("{}{:02x}", starts_group ? "-" : "", uuid[i]);
  }
  return text;
}

/// Nothing, with the `reason`, if the driver is missing or shows no GPU.
std::optional<Uuid> first_cuda_gpu(const std::string& library, std::string& reason) {
  const auto start = reinterpret_cast<int (*)(unsigned)>(platform::load_function(library, "cuInit", reason));
  const auto get_device = reinterpret_cast<int (*)(int*, int)>(platform::load_function(library, "cuDeviceGet", reason));
  const auto get_uuid =
      reinterpret_cast<int (*)(void*, int)>(platform::load_function(library, "cuDeviceGetUuid", reason));
  if (start == nullptr || get_device == nullptr || get_uuid == nullptr) return std::nullopt;
  Uuid uuid = {};
  int device = 0;
  int status = start(0);
  if (status == 0) status = get_device(&device, 0);
  if (status == 0) status = get_uuid(uuid.data(), device);
  if (status == 0) return uuid;
  reason = fmt::format("error {}", status);
  return std::nullopt;
}

}  // namespace

std::optional<std::size_t> visible_gpu(const std::string& setting, std::span<const Uuid> gpus,
                                       const std::string& cuda_library) {
  std::string wanted = setting.substr(0, setting.find(','));
  std::erase(wanted, ' ');
  // The last is Slurm's word for a job with no GPU.
  if (wanted.empty() || wanted.starts_with('-') || wanted == "NoDevFiles") return std::nullopt;

  if (!wanted.starts_with("GPU-")) {
    // Starting CUDA takes time, and a job that is confined to its GPU needs no answer.
    if (wanted == "0" && gpus.size() == 1) return 0;
    std::string reason;
    const std::optional<Uuid> uuid = first_cuda_gpu(cuda_library, reason);
    if (!uuid) {
      fail(ErrorKind::unsupported,
           "CUDA_VISIBLE_DEVICES is '{}', and CUDA cannot say which GPU that is ({}). Give it one of {}, or open "
           "vulkan:N",
           setting, reason, join(gpus, uuid_text));
    }
    wanted = uuid_text(*uuid);
  }

  // CUDA takes any start of a UUID that is unique.
  const auto matches = [&](const Uuid& uuid) { return lower_case(uuid_text(uuid)).starts_with(lower_case(wanted)); };
  const auto found = std::ranges::find_if(gpus, matches);
  // A driver that is installed twice lists its GPUs twice.
  const auto is_rival = [&](const Uuid& uuid) { return matches(uuid) && uuid != *found; };
  if (found == gpus.end() || std::ranges::any_of(gpus, is_rival)) {
    fail(ErrorKind::unsupported, "CUDA_VISIBLE_DEVICES names {}, which {} of Vulkan's GPUs: {}", wanted,
         found == gpus.end() ? "is none" : "fits several", join(gpus, uuid_text));
  }
  return found - gpus.begin();
}

}  // namespace pumice::vulkan
