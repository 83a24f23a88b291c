#pragma once

// Layers that find their weights by PyTorch's names, LoRA merging, and a cache of compiled shapes. See docs/nn.md.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <pumice/compile.h>
#include <pumice/error.h>
#include <pumice/ops.h>

namespace pumice::nn {

// ---- Scopes

class Scope;
struct ScopeData;

/// A size that the checkpoint decides.
inline constexpr std::int64_t any_size = -1;

/// From a tensor's name in the model to its name in the checkpoint. Names that give the same result are tied.
using Rename = std::function<std::string(const std::string& name)>;

struct ScopeOptions {
  DType dtype = DType::f32;  ///< Of the params, whichever float dtype they are stored in.
  Rename rename = {};
  /// Gets each linear layer's input and output, and returns the output to use: y + s x A' B' adds LoRA factors.
  std::function<Value(const Scope& layer, const Value& x, const Value& y)> after_linear = {};
};

/// A path in a checkpoint, such as "encoder.layers.3", whose tensors become params of one graph.
class PUMICE_API Scope {
 public:
  /// The root, whose path is empty. Only the types of `weights` are read.
  Scope(const Graph& graph, std::shared_ptr<const WeightSource> weights, ScopeOptions options = {});

  /// The scope below this one: `model / "layers" / 3`.
  Scope operator/(const std::string& name) const;
  Scope operator/(std::int64_t index) const { return *this / std::to_string(index); }

  const std::string& path() const { return path_; }
  Graph graph() const;
  const WeightSource& weights() const;
  const ScopeOptions& options() const;

  bool contains(const std::string& name) const;
  /// A float tensor of this scope, in its stored shape. The graph gets one param for it, however often it is asked for.
  Value param(const std::string& name) const;
  /// Also checks the shape, in which `any_size` matches any size. Each error names the tensor.
  Value param(const std::string& name, const Shape& shape) const;

 private:
  std::string stored_name(const std::string& name) const;

  std::shared_ptr<ScopeData> data_;
  std::string path_;
};

// ---- Layers. Each reads "weight" and "bias" from its scope, and takes x as the op of the same name does.

struct LayerOptions {
  std::int64_t width = any_size;  ///< The output channels that the weight must have.
  bool bias = true;
};

PUMICE_API Value linear(const Scope& layer, const Value& x, const LayerOptions& options = {});
PUMICE_API Value conv1d(const Scope& layer, const Value& x, const Conv1dOptions& window = {},
                        const LayerOptions& options = {});
PUMICE_API Value conv2d(const Scope& layer, const Value& x, const Conv2dOptions& window = {},
                        const LayerOptions& options = {});
PUMICE_API Value conv_transpose1d(const Scope& layer, const Value& x, const ConvTranspose1dOptions& window = {},
                                  const LayerOptions& options = {});
PUMICE_API Value conv_transpose2d(const Scope& layer, const Value& x, const ConvTranspose2dOptions& window = {},
                                  const LayerOptions& options = {});

PUMICE_API Value layer_norm(const Scope& layer, const Value& x, const NormOptions& options = {});
PUMICE_API Value group_norm(const Scope& layer, const Value& x, std::int64_t groups, const NormOptions& options = {});
/// Also reads "running_mean" and "running_var".
PUMICE_API Value batch_norm(const Scope& layer, const Value& x, const NormOptions& options = {});

/// Integer ids [...] to their rows of "weight", [..., width]. Ids out of range are treated as by `gather`.
PUMICE_API Value embedding(const Scope& layer, const Value& ids, std::int64_t width = any_size);

// ---- Attention, between its projections. The last axis of q, k, v and the result holds the heads side by side.

/// [B, L, width] to [B, heads, L, width / heads].
PUMICE_API Value split_heads(const Value& x, std::int64_t heads);

/// Whole sequences: q [B, Lq, width] over k and v [B, Lk, width].
PUMICE_API Value attention(const Value& q, const Value& k, const Value& v, std::int64_t heads,
                           const AttentionOptions& options = {});

/// q [rows, width] or [rows, L, width] over `keys` and `values` from `split_heads`. Each of their B entries serves
/// rows / B adjacent rows, such as the beams of one search, and is read once for them all. It cannot be causal.
PUMICE_API Value cross_attention(const Value& q, const Value& keys, const Value& values,
                                 const AttentionOptions& options = {});

/// Where one step of decoding writes its caches, and where it finds each row's past.
struct CacheIndex {
  Value position;   ///< i32 [rows]: how many tokens the row has cached. It must stay below the capacity.
  Value ancestors;  ///< i32 [rows, capacity]: the row that cached each of them. Without beams, the row itself.
};

/// One token of causal self-attention: q, k and v are [rows, width]. It declares the states "keys" and "values" under
/// the path of `layer`, stores k and v there, and attends to them and to the row's past.
PUMICE_API Value cached_attention(const Scope& layer, const Value& q, const Value& k, const Value& v,
                                  std::int64_t heads, const CacheIndex& index, std::optional<double> scale = {});

// ---- LoRA

struct LoraOptions {
  Rename rename = {};
  /// Told of each setting of the adapter that is not applied. Without it, such a setting is an error.
  std::function<void(const std::string&)> on_notice = {};
};

/// `base` with the PEFT adapter in `folder` merged into each tensor as it is read.
PUMICE_API std::shared_ptr<const WeightSource> merge_lora(std::shared_ptr<const WeightSource> base,
                                                          const std::string& folder, const LoraOptions& options = {});

// ---- Shapes that vary

/// Executables are small and slow to make; sessions hold the memory. Two serve a full batch and a ragged one.
struct ShapeCacheLimits {
  std::size_t executables = 8;
  std::size_t sessions = 2;
};

/// One graph, compiled for the shapes that were asked for last, for one thread at a time. A `Key` is whatever
/// describes the shapes, and has `==`. A `Runner` is made from an executable, and owns a session.
template <class Key, class Runner = Session>
class ShapeCache {
 public:
  explicit ShapeCache(std::function<Executable(const Key&)> compile, const ShapeCacheLimits& limits = {})
      : compile_(std::move(compile)), limits_(limits) {
    if (limits.executables == 0 || limits.sessions == 0) {
      throw Error(ErrorKind::invalid_argument, "ShapeCache: each limit must be at least 1");
    }
  }

  bool is_compiled(const Key& key) const {
    return find(runners_, key) != runners_.end() || find(executables_, key) != executables_.end();
  }

  /// Valid until `ShapeCacheLimits::sessions` other keys have been asked for. A new session's states are zeros.
  Runner& get(const Key& key) {
    return recent(runners_, limits_.sessions, key, [&] {
      return Runner(recent(executables_, limits_.executables, key, [&] { return compile_(key); }));
    });
  }

 private:
  template <class Entries>
  static auto find(Entries& entries, const Key& key) {
    return std::find_if(entries.begin(), entries.end(), [&](const auto& entry) { return entry.first == key; });
  }

  /// The oldest entry goes before `make` runs, so that the two never hold memory at once.
  template <class Item, class Make>
  static Item& recent(std::list<std::pair<Key, Item>>& entries, std::size_t limit, const Key& key, Make make) {
    if (const auto found = find(entries, key); found != entries.end()) {
      entries.splice(entries.begin(), entries, found);
    } else {
      if (entries.size() == limit) entries.pop_back();
      entries.emplace_front(key, make());
    }
    return entries.front().second;
  }

  std::function<Executable(const Key&)> compile_;
  ShapeCacheLimits limits_;
  std::list<std::pair<Key, Executable>> executables_;  ///< Latest first.
  std::list<std::pair<Key, Runner>> runners_;          ///< Likewise.
};

}  // namespace pumice::nn
