// Florence-2 as a stream: images from host pixels enter a running batch as answers leave it.

#include <fmt/core.h>

#include <stdexcept>

#include "florence2.h"

namespace pumice::bench {
namespace {

constexpr int images_per_figure = 32;

/// A slot goes idle at its answer's length as it would at an end token. The scheduler plans nothing by those lengths.
void run_images(florence2::Engine& engine, int slots, const std::vector<Tensor>& pixels, int count,
                const std::vector<int>& lengths, std::vector<std::vector<int>>& first_answers) {
  florence2::Scheduler scheduler(engine, slots);
  first_answers.resize(count);
  for (int added = 0; added < count || !scheduler.empty();) {
    for (; added < count && scheduler.has_room(); ++added) {
      const florence2::ImagePtr image = engine.defer_image(pixels[added % pixels.size()]);
      scheduler.add(fixed_length_query(engine, image, 1, lengths[added % lengths.size()]));
      scheduler.encode_ahead();
    }
    for (Outcome<generate::Sequence>& outcome : scheduler.advance()) {
      const std::vector<int>& tokens = outcome.get().tokens;
      if (std::ssize(tokens) != lengths[outcome.id() % lengths.size()] + 1) {
        throw std::runtime_error("an answer has the wrong length");
      }
      std::vector<int>& first = first_answers[outcome.id()];
      if (first.empty()) first = tokens;
      if (first != tokens) throw std::runtime_error("two runs gave different tokens");
    }
  }
}

}  // namespace

void run_stream(const Settings& settings) {
  florence2::Engine engine = open_engine(settings);
  const int count = settings.images;
  // More than the host's caches hold.
  const std::vector<Tensor> pixels = noise_images(engine.sizing().image_size(), std::min(count, 128));
  const std::vector<std::pair<std::string, std::vector<int>>> workloads = {
      {"stream equal", {64}}, {"stream ragged", {8, 16, 24, 32, 48, 64, 96, 224}}};
  for (const int slots : settings.batches.empty() ? std::vector{engine.sizing().default_batch()} : settings.batches) {
    for (const auto& workload : workloads) {
      std::vector<std::vector<int>> answers;
      const auto run = [&] { run_images(engine, slots, pixels, count, workload.second, answers); };
      const double ms = median_ms(run, settings.repeats_or(3, 1), 1);
      const florence2::Query longest = fixed_length_query(engine, nullptr, 1, workload.second.back());
      Figures figures = peak_memory(settings);
      figures.emplace_back("slots", florence2::step_for(engine, longest, slots).encoder.batch);
      report(workload.first, ms * images_per_figure / count, figures);
      profile_once(settings, workload.first, run);
    }
  }
}

}  // namespace pumice::bench
