#include "shaders/search.h"

#include "backends/vulkan/kernels/kernels.h"

namespace pumice::vulkan {

bool suits_search(const Node& node, const Hardware& /*hardware*/) { return node.attributes().integer("beams") <= 16; }

void encode(Encoder& encoder, const plan::SearchStep& kernel) {
  constexpr std::int64_t chunk = 8 * default_threads, pair_bytes = 8;
  const std::int64_t rows = kernel.logits.size(0), vocabulary = kernel.logits.size(1);
  const std::int64_t chunks = ceil_div(vocabulary, chunk), searches = rows / kernel.beams;
  const shaders::Search::Params params{encoder.pointer(kernel.logits),
                                       encoder.pointer(kernel.rules),
                                       encoder.pointer(kernel.tokens),
                                       encoder.pointer(kernel.ancestors),
                                       encoder.pointer(kernel.scores),
                                       encoder.pointer(kernel.position),
                                       encoder.pointer(kernel.last),
                                       encoder.pointer(kernel.log),
                                       encoder.scratch(rows * chunks * (2 * kernel.beams + 1) * pair_bytes),
                                       searches,
                                       vocabulary,
                                       kernel.tokens.size(1)};
  encoder.launch<shaders::Search>(
      {.phase = 0, .beams = kernel.beams, .chunks = chunks}, params,
      {.groups = rows * chunks, .phase = "rank", .early_reads = {&kernel.rules, &kernel.tokens, &kernel.position}});
  encoder.launch<shaders::Search>({.phase = 1, .beams = kernel.beams, .chunks = chunks}, params,
                                  {.groups = searches, .phase = "advance", .early_reads = {&kernel.rules}});
}

}  // namespace pumice::vulkan
