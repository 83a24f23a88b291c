#include "models/florence2/jobs/resume.h"

#include <algorithm>
#include <utility>

#include "core/platform/file.h"
#include "models/florence2/jobs/workers.h"

namespace pumice::florence2::jobs {
namespace {

/// `open` are the questions that a journal lacks. No questions and no error means that nothing is left to do.
Item item_for(const Input& input, const Job& job, const std::vector<const Question*>& open) {
  Item item{input};
  const bool sidecar_is_done = !job.overwrite && platform::is_file(item.sidecar);
  if (sidecar_is_done) item.sidecar.clear();
  // A picture shows all the answers, so one new answer needs the others again.
  const bool draws = !item.picture.empty() && (!open.empty() || !platform::is_file(item.picture));
  const bool has_journal = !job.output.empty() || !job.targets.empty();
  const bool needs_every_answer = draws || (job.sidecar ? !sidecar_is_done : !has_journal);
  for (const Question* question : questions_of(input, job)) {
    const auto needs_it = [&](const Question* other) { return other == question || other->caption == question; };
    if (needs_every_answer || std::ranges::any_of(open, needs_it)) item.questions.push_back(question);
  }
  return item;
}

}  // namespace

RemainingWork remaining_work(const std::vector<Input>& inputs, const Job& job,
                             const std::vector<std::unique_ptr<Journal>>& journals) {
  std::vector<Journal::Lookup> lookups(inputs.size());
  for (const auto& journal : journals) {
    for_each_index(inputs.size(), disk_threads, [&](std::size_t i) {
      const auto [open, names_another_file] = journal->look_up(inputs[i]);
      lookups[i].open.insert(lookups[i].open.end(), open.begin(), open.end());
      lookups[i].names_another_file = lookups[i].names_another_file || names_another_file;
    });
  }
  RemainingWork work;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    Item item = item_for(inputs[i], job, lookups[i].open);
    if (item.failed() || !item.questions.empty()) work.items.push_back(std::move(item));
    if (lookups[i].names_another_file) ++work.namesakes;
  }
  return work;
}

}  // namespace pumice::florence2::jobs
