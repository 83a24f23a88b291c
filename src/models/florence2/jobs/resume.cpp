#include "models/florence2/jobs/resume.h"

#include <algorithm>
#include <future>
#include <utility>

#include "core/platform/file.h"
#include "models/florence2/jobs/workers.h"

namespace pumice::florence2::jobs {
namespace {

std::vector<Journal::Lookup> look_up_each(const std::vector<Input>& inputs, const Journal& journal) {
  // The time goes in waiting for the disk or the file server, so the number of cores does not matter.
  const std::size_t threads = std::min<std::size_t>(16, inputs.size());
  std::vector<Journal::Lookup> lookups(inputs.size());
  Workers workers(threads);
  std::vector<std::future<void>> parts;
  parts.reserve(threads);
  for (std::size_t first = 0; first < threads; ++first) {
    parts.push_back(workers.start([&, first] {
      for (std::size_t i = first; i < inputs.size(); i += threads) lookups[i] = journal.look_up(inputs[i].path);
    }));
  }
  for (std::future<void>& part : parts) part.get();
  return lookups;
}

/// `open` are the questions that the journal lacks. No questions and no error means that nothing is left to do.
Item item_for(const Input& input, const Job& job, const std::vector<const Question*>& open) {
  Item item{input};
  const bool sidecar_is_done = !job.overwrite && platform::is_file(item.sidecar);
  if (sidecar_is_done) item.sidecar.clear();
  // A picture shows all the answers, so one new answer needs the others again.
  const bool draws = !item.picture.empty() && (!open.empty() || !platform::is_file(item.picture));
  const bool needs_every_answer = draws || (job.sidecar ? !sidecar_is_done : job.output.empty());
  for (const Question& question : job.questions) {
    if (needs_every_answer || std::ranges::count(open, &question) > 0) item.questions.push_back(&question);
  }
  return item;
}

}  // namespace

RemainingWork remaining_work(const std::vector<Input>& inputs, const Job& job, const Journal* journal) {
  const auto lookups =
      journal != nullptr ? look_up_each(inputs, *journal) : std::vector<Journal::Lookup>(inputs.size());
  RemainingWork work;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    Item item = item_for(inputs[i], job, lookups[i].open);
    if (item.failed() || !item.questions.empty()) work.items.push_back(std::move(item));
    if (lookups[i].names_another_file) ++work.namesakes;
  }
  return work;
}

}  // namespace pumice::florence2::jobs
