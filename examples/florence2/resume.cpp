#include "florence2/resume.h"

#include <algorithm>
#include <future>
#include <utility>

#include "core/platform/file.h"
#include "florence2/workers.h"

namespace pumice::cli {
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

/// `open` are the questions that the journal lacks. No answers and no error means that nothing is left to do.
Job job_for(const Input& input, const Options& options, const std::vector<const Question*>& open) {
  Job job{input};
  const bool sidecar_is_done = !options.overwrite && platform::is_file(job.sidecar);
  if (sidecar_is_done) job.sidecar.clear();
  // A picture shows all the answers, so one new answer needs the others again.
  const bool draws = !job.picture.empty() && (!open.empty() || !platform::is_file(job.picture));
  const bool needs_every_answer = draws || (options.sidecar ? !sidecar_is_done : options.output.empty());
  for (const Question& question : options.questions) {
    if (needs_every_answer || std::ranges::count(open, &question) > 0) job.answers.push_back({&question});
  }
  return job;
}

}  // namespace

RemainingWork remaining_work(const std::vector<Input>& inputs, const Options& options, const Journal* journal) {
  const auto lookups =
      journal != nullptr ? look_up_each(inputs, *journal) : std::vector<Journal::Lookup>(inputs.size());
  RemainingWork work;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    Job job = job_for(inputs[i], options, lookups[i].open);
    if (job.failed() || !job.answers.empty()) work.jobs.push_back(std::move(job));
    if (lookups[i].names_another_file) ++work.namesakes;
  }
  return work;
}

}  // namespace pumice::cli
