#include "models/florence2/finetune/image_store.h"

#include <algorithm>

#include "core/platform/system.h"
#include "models/florence2/graphs.h"

namespace pumice::florence2::finetuning {

bool ImageStore::keep_features(const Config& config, const std::shared_ptr<const WeightSource>& weights,
                               const Device& device, const BatchShape& shape) {
  const Graph graph = pixel_graph(config, *weights, shape.dtype, {shape.batch, size_});
  TensorType type = graph.outputs()[0].value.type();
  type.shape[0] = 1;
  constexpr std::size_t most_bytes = std::size_t{8} << 30;
  if (type.bytes() * paths_.size() > std::min(platform::physical_memory_bytes() / 4, most_bytes)) return false;

  Session session(compile(graph, Parameters(device, weights)));
  for (auto first = paths_.begin(); first != paths_.end();) {
    const auto last = first + std::min<std::ptrdiff_t>(shape.batch, paths_.end() - first);
    const std::vector<Tensor> pixels = load_pixels({first, last}, size_, options_);
    for (std::size_t i = 0; i < pixels.size(); ++i) {
      session.tensor("pixels").write_bytes(i * pixels[i].bytes(), pixels[i].data(), pixels[i].bytes());
    }
    session.submit();
    for (std::size_t i = 0; i < pixels.size(); ++i) {
      void* const kept = features_.emplace_back(type.dtype, type.shape).mutable_data();
      session.tensor("image_features").read_bytes(i * type.bytes(), kept, type.bytes());
    }
    first = last;
  }
  return true;
}

std::vector<Row> ImageStore::rows(const std::vector<const Example*>& examples) const {
  std::vector<Row> rows;
  std::vector<std::string> unread;
  for (const Example* example : examples) {
    rows.push_back({features_.empty() ? Tensor() : features_[example->image], example->prompt, example->answer});
    if (features_.empty()) unread.push_back(paths_[example->image]);
  }
  if (unread.empty()) return rows;
  const std::vector<Tensor> pixels = load_pixels(unread, size_, options_);
  for (std::size_t i = 0; i < rows.size(); ++i) rows[i].image = pixels[i];
  return rows;
}

}  // namespace pumice::florence2::finetuning
