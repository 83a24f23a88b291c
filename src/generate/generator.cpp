#include <pumice/generate.h>

#include "core/check.h"
#include "generate/batch.h"

namespace pumice::generate {
namespace {

detail::Batch& outside_callback(detail::Batch& batch) {
  PUMICE_CHECK(!batch.is_in_callback(), "a request's callback must not use the generator");
  return batch;
}

/// After a failure on the device, nobody knows how many steps ran.
template <class Action>
auto cancelling_on_failure(detail::Batch& batch, const Action& action) {
  outside_callback(batch);
  try {
    return action();
  } catch (...) {
    batch.cancel(std::nullopt);
    throw;
  }
}

}  // namespace

Generator::Generator(const Executable& step) : batch_(std::make_unique<detail::Batch>(step)) {}
Generator::Generator(Generator&&) noexcept = default;
Generator& Generator::operator=(Generator&&) noexcept = default;
Generator::~Generator() = default;

Session& Generator::session() { return batch_->session(); }
int Generator::free_slots() const { return batch_->slots() - batch_->running(); }
bool Generator::empty() const { return batch_->running() == 0; }

std::int64_t Generator::add(const Request& request) { return outside_callback(*batch_).add(request); }
void Generator::cancel(std::int64_t id) { outside_callback(*batch_).cancel(id); }
void Generator::clear() { outside_callback(*batch_).cancel(std::nullopt); }

void Generator::submit() {
  cancelling_on_failure(*batch_, [&] { batch_->submit(); });
}

std::vector<Outcome<Sequence>> Generator::advance() {
  submit();
  return cancelling_on_failure(*batch_, [&] { return batch_->collect(); });
}

Sequence Generator::run(const Request& request) {
  PUMICE_CHECK(empty(), "Generator::run needs an empty generator; use add and advance");
  add(request);
  std::vector<Outcome<Sequence>> outcomes;
  while (outcomes.empty()) outcomes = advance();
  return std::move(outcomes[0].get());
}

}  // namespace pumice::generate
