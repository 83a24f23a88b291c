#pragma once

#include <pumice/tensor.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace pumice::ir {

/// Contents known at compile time, and produced only when a backend asks: a weight that is already on the device is
/// never read again.
struct Constant {
  /// Equal for equal contents, among the constants of one `Parameters`.
  std::string key;
  /// What `load` returns. An f32 value may be stored as f16 or bf16, which hold it exactly.
  TensorType stored;
  std::function<Tensor()> load;
  /// How many derived constants `load` computes, itself included.
  std::int64_t lazy_loads = 0;
  /// The entries of `stored` that only align its rows.
  std::int64_t padding = 0;
};

using ConstantPtr = std::shared_ptr<const Constant>;

// A weight has few packings: forms that hold all of it and nothing else, in any order or dtype. `Parameters` keeps
// them. Any other constant may differ with each shape that is compiled, so it is transient, and goes with its last
// executable. That is marked in the key, which is all that a backend hands to the `WeightCache`.

std::string transient(const std::string& key);
/// Also true for any text that holds such a key.
bool is_transient(const std::string& key);

/// What `load` makes of `sources`, in the way that `recipe` names. It is transient unless it repacks weights.
Constant derived(const std::string& recipe, const std::vector<ConstantPtr>& sources, bool repacks, TensorType stored,
                 std::function<Tensor()> load);

/// A load recurses through its sources, once for each use: a long chain would overflow the stack, and one that reads
/// each link twice would take 2^n steps.
inline constexpr std::int64_t most_lazy_loads = 128;
/// The same constant. Past `most_lazy_loads`, it is computed now and holds nothing of its sources.
ConstantPtr shallow(const ConstantPtr& constant);

/// Holds a copy of `tensor`.
ConstantPtr literal(const Tensor& tensor);
/// The same values, rounded to `dtype`.
ConstantPtr converted(const ConstantPtr& constant, DType dtype);

}  // namespace pumice::ir
