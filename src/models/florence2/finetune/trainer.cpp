#include "models/florence2/finetune/trainer.h"

#include <algorithm>
#include <cmath>

#include "core/check.h"
#include "models/florence2/graphs.h"

namespace pumice::florence2::finetuning {
namespace {

constexpr double first_loss_scale = 65536;
constexpr int most_halvings = 24;

MinimizeOptions step_options(DType dtype, int accumulate) {
  return {.max_norm = 1, .accumulate = accumulate, .loss_scale = dtype == DType::f16 ? first_loss_scale : 0};
}

template <class T>
T read_scalar(Session& session, const std::string& name) {
  T value{};
  session.tensor(name).read_bytes(0, &value, sizeof value);
  return value;
}

void write_scalar(Session& session, const std::string& name, double value) {
  const auto narrow = static_cast<float>(value);
  session.tensor(name).write_bytes(0, &narrow, sizeof narrow);
}

}  // namespace

std::size_t answer_token_count(std::span<const Row> rows) {
  std::size_t count = 0;
  for (const Row& row : rows) count += row.answer.size();
  return count;
}

Trainer::Trainer(const Config& config, std::shared_ptr<const WeightSource> weights, const Device& device,
                 const AdapterLayout& layout, const BatchShape& shape, int accumulate)
    : config_(config),
      weights_(std::move(weights)),
      layout_(layout),
      shape_(shape),
      accumulate_(accumulate),
      parameters_(device, weights_),
      executable_(
          compile(loss_graph(config, *weights_, layout, shape, step_options(shape.dtype, accumulate)), parameters_)),
      training_(executable_) {}

// Padding is masked in the prompt and ignored in the targets, so its token does not matter. A row that is left over is
// all padding, over whichever image was there before.
void Trainer::write_batch(Session& session, std::span<const Row> rows) const {
  const auto batch = static_cast<std::size_t>(shape_.batch);
  std::vector<std::int32_t> prompt(batch * shape_.prompt_tokens), lengths(batch), tokens(batch * shape_.answer_tokens);
  std::vector<std::int32_t> targets(tokens.size(), ignored_target);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Row& row = rows[i];
    PUMICE_ASSERT(i < batch && std::ssize(row.prompt) <= shape_.prompt_tokens && !row.answer.empty() &&
                  std::ssize(row.answer) <= shape_.answer_tokens);
    session.tensor("images").write_bytes(i * row.image.bytes(), row.image.data(), row.image.bytes());
    std::ranges::copy(row.prompt, &prompt[i * shape_.prompt_tokens]);
    lengths[i] = static_cast<std::int32_t>(row.prompt.size());
    std::ranges::copy(row.answer, &targets[i * shape_.answer_tokens]);
    std::int32_t* const shifted = &tokens[i * shape_.answer_tokens];
    shifted[0] = config_.search.start_token;
    std::ranges::copy(row.answer.first(row.answer.size() - 1), shifted + 1);
  }
  const auto write = [&](const char* name, const std::vector<std::int32_t>& values) {
    session.tensor(name).write_bytes(0, values.data(), values.size() * sizeof(std::int32_t));
  };
  write("prompt", prompt);
  write("prompt_lengths", lengths);
  write("tokens", tokens);
  write("targets", targets);
}

void Trainer::throw_not_finite(const char* what) const {
  const std::string message = fmt::format("{} is not finite. Try a lower --learning-rate", what);
  if (shape_.dtype == DType::f16) throw OverflowError("in f16, " + message + ", or --precision f32");
  fail(ErrorKind::unsupported, "{}", message);
}

double Trainer::step(std::span<const Row> rows, double learning_rate) {
  // Every token of the step weighs the same, whichever batch it is in.
  const auto tokens = static_cast<double>(answer_token_count(rows));
  write_scalar(training_, "weight", accumulate_ / tokens);
  write_scalar(training_, "rate", learning_rate);
  // A gradient that overflows f16 changes nothing but the loss scale, so the step can be taken again.
  for (int halvings = 0; halvings <= (shape_.dtype == DType::f16 ? most_halvings : 0); ++halvings) {
    double loss = 0;
    std::span<const Row> rest = rows;
    for (int run = 0; run < accumulate_; ++run) {
      const std::size_t count = std::min<std::size_t>(rest.size(), shape_.batch);
      write_batch(training_, rest.first(count));
      rest = rest.subspan(count);
      training_.submit();
      loss += read_scalar<float>(training_, "loss");
    }
    if (!std::isfinite(loss)) throw_not_finite("the loss");
    if (read_scalar<std::uint8_t>(training_, "updated") != 0) return loss / tokens;
  }
  throw_not_finite("the gradient");
}

double Trainer::summed_loss(std::span<const Row> rows) {
  Session& session =
      validation_ ? *validation_
                  : validation_.emplace(compile(loss_graph(config_, *weights_, layout_, shape_, {}), parameters_));
  session.bind("adapter", training_.tensor("adapter"));
  write_batch(session, rows);
  session.submit();
  const auto loss = read_scalar<float>(session, "loss");
  if (!std::isfinite(loss)) throw_not_finite("the validation loss");
  return loss;
}

NamedTensors Trainer::states() {
  NamedTensors tensors;
  for (const NamedValue& state : executable_.graph().states())
    tensors.set(state.name, training_.tensor(state.name).read());
  return tensors;
}

void Trainer::set_states(const WeightSource& tensors) {
  for (const NamedValue& state : executable_.graph().states()) {
    if (tensors.contains(state.name)) training_.tensor(state.name).write(tensors.read(state.name));
  }
}

}  // namespace pumice::florence2::finetuning
