#pragma once

#include <pumice/florence2.h>

#include "core/check.h"

namespace pumice::test {

inline florence2::Config base_config() {
  return {.stages = {{128, 1, 4, 4, 7, 4, 3, false},
                     {256, 1, 8, 8, 3, 2, 1, true},
                     {512, 9, 16, 16, 3, 2, 1, true},
                     {1024, 1, 32, 32, 3, 2, 1, true}},
          .text_width = 768,
          .encoder = {6, 12, 3072},
          .decoder = {6, 12, 3072}};
}

/// Florence-2-base's f16 tensors under transformers' names, without their contents.
class BaseTypes final : public WeightSource {
 public:
  std::vector<std::string> names() const override { return {"model."}; }
  bool contains(const std::string& name) const override { return !has(name, "embed_tokens") && !has(name, "lm_head"); }
  Tensor read(const std::string& name) const override { fail(ErrorKind::internal, "planning read '{}'", name); }

  TensorType type(const std::string& name) const override {
    Shape shape = has(name, "vision_tower") ? vision_weight(name) : other_weight(name);
    if (name.ends_with(".bias")) shape.resize(1);
    return {DType::f16, shape};
  }

 private:
  static bool has(const std::string& name, const char* part) { return name.find(part) != std::string::npos; }

  static Shape layer_weight(const std::string& name, std::int64_t width) {
    if (has(name, "norm")) return {width};
    if (has(name, "qkv")) return {3 * width, width};
    return {has(name, "fc1") ? 4 * width : width, has(name, "fc2") ? 4 * width : width};
  }

  static Shape vision_weight(const std::string& name) {
    const florence2::VisionStage stage = base_config().stages.at(name[name.find_first_of("0123")] - '0');
    const int before = stage.norm_first ? stage.width / 2 : 3;
    if (has(name, ".conv.")) return {stage.width, before, stage.kernel, stage.kernel};
    if (has(name, ".convs.")) return {stage.norm_first ? before : stage.width};
    return has(name, ".conv") ? Shape{stage.width, 1, 3, 3} : layer_weight(name, stage.width);
  }

  static Shape other_weight(const std::string& name) {
    if (has(name, "shared")) return {51289, 768};
    if (has(name, "final_logits_bias")) return {1, 51289};
    if (has(name, "embed_positions")) return {1026, 768};
    if (has(name, "image_position_embed")) return {50, 512};
    if (has(name, "temporal")) return {100, 1024};
    return has(name, "image_projection") ? Shape{768, 1024} : layer_weight(name, 768);
  }
};

}  // namespace pumice::test
