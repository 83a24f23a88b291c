#pragma once

// CUDA_VISIBLE_DEVICES is how Slurm and Ray hand a job its NVIDIA GPU. Vulkan ignores it, but both give a GPU one UUID.

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include <pumice/export.h>

namespace pumice::vulkan {

using Uuid = std::array<std::uint8_t, 16>;

/// The index in `gpus` of the first GPU that `setting` names, or nothing if it hides them all. Throws if that GPU is
/// not among them. A number counts in CUDA's own order, so the driver in `cuda_library` is asked, which reads the
/// variable itself.
PUMICE_API std::optional<std::size_t> visible_gpu(const std::string& setting, std::span<const Uuid> gpus,
                                                  const std::string& cuda_library);

}  // namespace pumice::vulkan
