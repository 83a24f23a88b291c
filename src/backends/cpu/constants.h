#pragma once

#include <functional>
#include <unordered_set>

#include "backends/cpu/block.h"
#include "backends/cpu/buffer.h"
#include "plan/plan.h"

namespace pumice::cpu {

/// Brings a plan's constants into memory while it is compiled, each form once for all the programs of one cache.
class Constants {
 public:
  using Pack = std::function<void(const Pointer& source, std::byte* packed)>;

  /// Every buffer that it hands out is added to `held`.
  Constants(const plan::Plan& plan, WeightCache& cache, const HostAllocator& allocator,
            std::vector<std::shared_ptr<Buffer>>& held)
      : plan_(plan), cache_(cache), allocator_(allocator), held_(held) {}

  bool holds(const plan::View& view) const { return plan_.storages[view.storage].constant != nullptr; }

  /// The `bytes` that `pack` makes of an operand, starting from zeros. `form` names the packing and its sizes.
  /// The source is let go afterwards.
  const std::byte* packed(const plan::View& operand, const std::string& form, Index bytes, const Pack& pack);
  /// Whether `packed` was given this very operand, so that its kernel has no need of the source.
  bool was_packed(const plan::View& operand) const { return packed_.contains(&operand); }

  /// A storage as it is stored. A large one stays where it was loaded, which is often a mapped file.
  std::byte* plain(int storage);

 private:
  std::byte* cached(const std::string& key, const std::function<std::shared_ptr<Buffer>()>& make);

  const plan::Plan& plan_;
  WeightCache& cache_;
  const HostAllocator& allocator_;
  std::vector<std::shared_ptr<Buffer>>& held_;
  std::unordered_set<const plan::View*> packed_;
};

}  // namespace pumice::cpu
