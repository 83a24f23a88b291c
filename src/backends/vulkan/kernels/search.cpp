#include "shaders/search.h"

#include "backends/vulkan/kernels/kernels.h"
#include "ops/decoding.h"

namespace pumice::vulkan {
namespace {

using SearchConstants = shaders::Search::Constants;

// With these, the second launch holds its candidates in registers, and the shortlist takes at most 16 KiB.
constexpr std::int64_t most_search_beams = 16, most_search_chunks = 32, most_tokens_each = 64, longest_shortlist = 2048;

/// Sizes shaders/lib/search_ranking.glsl.
SearchConstants with_ranking(SearchConstants constants, int threads, std::int64_t held, const Hardware& hardware) {
  const std::int64_t kept = constants.kept.bits;
  // At worst, every candidate of the groups whose leaders beat the bar is listed.
  const auto shortlist = [&](int group) { return (kept - 1) * group * held + 1; };
  int group = hardware.subgroup;
  while (group > 1 && (threads / group < 4 * kept || shortlist(group) > longest_shortlist)) group /= 2;
  constants.threads = threads;
  constants.held = held;
  constants.group = group;
  constants.shortlist = shortlist(group);
  return constants;
}

}  // namespace

bool suits_search(const Node& node, const Hardware& /*hardware*/) {
  const Value logits = node.input(0), log = node.outputs().back();
  return logits.dim(0) / log.dim(0) <= most_search_beams &&
         logits.dim(1) <= most_search_chunks * most_tokens_each * default_threads;
}

void encode(Encoder& encoder, const plan::SelectTokens& kernel) {
  const Hardware& hardware = encoder.hardware();
  const std::int64_t slots = kernel.slots(), beams = kernel.beams(), kept = ops::candidate_count(beams);
  const std::int64_t each =
      std::max<std::int64_t>(8, ceil_div(kernel.vocabulary(), most_search_chunks * default_threads));
  const std::int64_t chunk = each * default_threads, chunks = ceil_div(kernel.vocabulary(), chunk);
  const std::int64_t sampled_floats = kernel.key ? chunks * chunk : 0, result_pairs = chunks * (kept + 1);
  // Sampling passes over a whole row several times.
  const int slot_threads = kernel.key ? widest_workgroup(hardware) : default_threads;
  const std::int64_t beam_team = slot_threads / static_cast<int>(std::bit_ceil(static_cast<unsigned>(beams)));

  const shaders::Search::Params params{encoder.pointer(kernel.logits),
                                       encoder.pointer(kernel.tokens),
                                       encoder.pointer(kernel.ancestors),
                                       encoder.pointer(kernel.scores),
                                       encoder.pointer(kernel.position),
                                       encoder.pointer(kernel.last),
                                       encoder.pointer(kernel.key_lengths),
                                       encoder.pointer(kernel.log),
                                       encoder.pointer(kernel.rules),
                                       encoder.pointer(kernel.forced),
                                       encoder.pointer(kernel.suppressed),
                                       encoder.pointer(kernel.bad_words),
                                       encoder.pointer(kernel.key),
                                       encoder.scratch(slots * (4 * sampled_floats + 8 * beams * result_pairs)),
                                       slots,
                                       kernel.capacity()};
  SearchConstants constants{.beams = beams,
                            .kept = kept,
                            .sampling = bool(kernel.key),
                            .vocabulary = kernel.vocabulary(),
                            .chunk = chunk,
                            .chunks = chunks,
                            .per_thread = each,
                            .beam_team = beam_team,
                            .bad_words = kernel.bad_words.size(1),
                            .bad_word_length = kernel.bad_words.size(2),
                            .log_steps = kernel.log.size(1)};
  const std::int64_t bad_word_trips = ceil_div(kernel.bad_words.size(1), default_threads) * kernel.bad_words.size(2);
  encoder.launch<shaders::Search>(with_ranking(constants, default_threads, each, hardware), params,
                                  {.groups = slots * beams * chunks,
                                   .loop_trips = 2 * each * chunks + bad_word_trips,
                                   .phase = "rank",
                                   .early_reads = {&kernel.rules, &kernel.forced, &kernel.suppressed, &kernel.bad_words,
                                                   &kernel.tokens, &kernel.position, &kernel.key_lengths}});
  constants.phase = 1;
  constexpr std::int64_t most_sampling_passes = 36;
  encoder.launch<shaders::Search>(with_ranking(constants, slot_threads, ceil_div(result_pairs, beam_team), hardware),
                                  params,
                                  {.groups = slots,
                                   .loop_trips = most_sampling_passes * sampled_floats / 4 / slot_threads,
                                   .phase = "advance",
                                   .early_reads = {&kernel.rules}});
}

}  // namespace pumice::vulkan
