// tools/ops/eegdm_model.py gives PyTorch's model the same numbers.

#include <cmath>
#include <string>

#include "common/seeded.h"
#include "eegdm/eegdm.h"

namespace pumice::eegdm {
namespace {

class SeededCheckpoint {
 public:
  explicit SeededCheckpoint(const Sizes& sizes) : sizes_(sizes), width_(sizes.width) {
    add_backbone("extractor.model.");
    add_classifier();
  }

  NamedTensors tensors;

 private:
  void add(const std::string& name, const Shape& shape, float scale, float offset = 0) {
    std::uint32_t seed = 0;
    for (const char letter : name) seed = seed * 31 + letter;
    tensors.set(name, seeded::tensor(shape, seed, scale, offset));
  }

  /// `prefix` ends with a dot or an underscore.
  void add_linear(const std::string& prefix, std::int64_t in, std::int64_t out) {
    add(prefix + "weight", {out, in}, 1 / std::sqrt(static_cast<float>(in)));
    add(prefix + "bias", {out}, 0.25F);
  }

  void add_norm(const std::string& prefix) {
    add(prefix + "weight", {width_}, 0.25F, 1);
    add(prefix + "bias", {width_}, 0.25F);
  }

  void add_backbone(const std::string& prefix) {
    add(prefix + "label_embed.weight", {sizes_.channels, width_}, 1);
    for (const char* name : {"t_embed_in", "label_embed_in"}) {
      add_linear(prefix + name + ".0.", width_, 4 * width_);
      add_linear(prefix + name + ".2.", 4 * width_, 4 * width_);
    }
    add_linear(prefix + "in_layer.0.", 1, width_);
    for (std::int64_t n = 0; n < sizes_.blocks; ++n) {
      const std::string block = prefix + "layers." + std::to_string(n) + ".";
      add_norm(block + "prenorm1.");
      add_linear(block + "cond_linear.", 4 * width_, width_);
      add_linear(block + "pre_layer.", width_, 2 * width_);
      add_s4d(block + "layer.", 2 * width_);
      add_linear(block + "linear_skip.", width_, width_);
      if (n + 1 < sizes_.blocks) add_linear(block + "linear_next.", width_, width_);
    }
    add_linear(prefix + "out_layer.0.", width_, width_);
    add_linear(prefix + "out_layer.2.", width_, 1);
  }

  /// In the ranges that training starts from: dt from 0.001 to 0.1, a decay near 0.5, and rates up to 200.
  void add_s4d(const std::string& prefix, std::int64_t features) {
    add(prefix + "D", {1, features}, 1);
    add(prefix + "kernel.inv_dt", {features, 1}, 2.25F, -4.5F);
    add(prefix + "kernel.A_real", {features, sizes_.modes}, 0.25F, -0.75F);
    add(prefix + "kernel.A_imag", {features, sizes_.modes}, 100, 100);
    add(prefix + "kernel.B", {1, features, sizes_.modes, 2}, 1);
    add(prefix + "kernel.C", {2, features, sizes_.modes, 2}, 1);
  }

  void add_sublayer(const std::string& block, std::int64_t index, bool is_mlp) {
    const std::string number = std::to_string(index) + ".", layer = block + "layers." + number;
    add_norm(block + "norms." + number);
    add_linear(layer + (is_mlp ? "0." : "in_proj_"), width_, (is_mlp ? 4 : 3) * width_);
    add_linear(layer + (is_mlp ? "2." : "out_proj."), (is_mlp ? 4 : 1) * width_, width_);
  }

  void add_classifier() {
    for (const char* name : {"decoder.cls_token", "classifier.pos_embed"}) add(name, {1, 1, 5, 16, width_}, 1);
    for (std::int64_t n = 0; n < 3 * sizes_.blocks; ++n) {
      add_sublayer("decoder.tower.0." + std::to_string(n / 3) + ".", n % 3, n % 3 == 2);
    }
    for (std::int64_t n = 0; n < 2 * sizes_.classifier_blocks; ++n) add_sublayer("classifier.stack.", n, n % 2 == 1);
    add_linear("classifier.linear.", width_, 6);
  }

  Sizes sizes_;
  std::int64_t width_;
};

}  // namespace

NamedTensors seeded_weights(const Sizes& sizes) { return SeededCheckpoint(sizes).tensors; }

}  // namespace pumice::eegdm
