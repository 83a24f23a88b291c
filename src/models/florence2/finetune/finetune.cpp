#include <pumice/florence2_finetune.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <future>

#include "core/arithmetic.h"
#include "core/check.h"
#include "core/hash.h"
#include "models/florence2/bart.h"
#include "models/florence2/finetune/image_store.h"
#include "models/florence2/finetune/loss_plot.h"
#include "models/florence2/finetune/saved_run.h"
#include "models/florence2/vision.h"

namespace pumice::florence2::finetuning {
namespace {

constexpr std::chrono::seconds time_between_saves(60);

FinetuneOptions checked_options(FinetuneOptions options) {
  PUMICE_CHECK(!options.data.empty(), "--data must name the dataset's folder");
  PUMICE_CHECK(!options.output.empty(), "--output must name a folder for the adapter");
  const auto check_count = [](const char* flag, int value, int most) {
    PUMICE_CHECK(value >= 1 && value <= most, "{} must be from 1 to {}, not {}", flag, most, value);
  };
  check_count("--rank", options.rank, 1024);
  check_count("--batch", options.batch, 1024);
  check_count("--accumulate", options.accumulate, 1024);
  check_count("--epochs", options.epochs, 1'000'000);
  PUMICE_CHECK(options.alpha > 0 && std::isfinite(options.alpha), "--alpha must be above 0, not {}", options.alpha);
  PUMICE_CHECK(options.learning_rate > 0 && options.learning_rate <= 1,
               "--learning-rate must be above 0 and at most 1, not {}", options.learning_rate);
  PUMICE_CHECK(options.precision != Precision::int8, "training takes --precision auto, f32 or f16, not int8");
  if (!options.on_notice) options.on_notice = [](const std::string& /*notice*/) {};
  if (!options.on_step) options.on_step = [](const FinetuneStep& /*step*/) {};
  return options;
}

std::string weights_fingerprint(const WeightSource& weights) {
  std::string parts;
  for (const std::string& name : weights.names()) {
    const Tensor tensor = weights.read(name);
    parts += name + fingerprint(tensor.data(), tensor.bytes());
  }
  return fingerprint(parts);
}

/// An epoch's examples, sorted by a random number each.
std::vector<const Example*> shuffled(const std::vector<Example>& examples, std::mt19937& random) {
  std::multimap<std::mt19937::result_type, const Example*> sorted;
  for (const Example& example : examples) sorted.emplace(random(), &example);
  std::vector<const Example*> order;
  for (const auto& entry : sorted) order.push_back(entry.second);
  return order;
}

/// Group number `index`, of `size` or whatever is left.
std::vector<const Example*> group_of(const std::vector<const Example*>& all, std::int64_t size, std::int64_t index) {
  return {all.begin() + index * size, all.begin() + std::min<std::int64_t>((index + 1) * size, std::ssize(all))};
}

class FinetuneRun {
 public:
  FinetuneRun(const std::string& folder, const Device& device, const FinetuneOptions& options)
      : folder_(folder),
        options_(checked_options(options)),
        config_(load_config(folder)),
        weights_(open_weights(folder)),
        image_size_(options.image_size.value_or(config_.image_size)),
        layout_(config_, *weights_, options_),
        examples_(read_examples(options_, options.tokenizer.empty() ? folder : options.tokenizer, token_limits())),
        saved_(options.output, settings()),
        images_(examples_.images, image_size_, options.image_options),
        trainer_(config_, weights_, device, layout_, prepare_images(device), options.accumulate),
        step_size_(std::int64_t{options.batch} * options.accumulate),
        steps_per_epoch_(ceil_div(std::ssize(examples_.train), step_size_)) {}

  std::vector<FinetuneStep> run() {
    std::mt19937 random(options_.seed);
    trainer_.set_states(*weights_from({{"adapter", layout_.initial(random)}}));
    if (const auto states = saved_.states()) trainer_.set_states(*states);
    for (const FinetuneStep& step : saved_.steps()) record(step.loss, step.validation_loss);
    if (!steps_.empty()) {
      options_.on_notice(
          fmt::format("{}: {} of {} steps were done before", options_.output, steps_.size(), steps_[0].steps));
      save();  // The adapter may be older than the state.
    }
    // The orders of epochs that are done are drawn too, so that the later ones come out the same.
    for (int epoch = 0; epoch < options_.epochs; ++epoch) run_epoch(epoch, shuffled(examples_.train, random));
    return steps_;
  }

 private:
  int image_tokens() const { return image_token_count(config_, WeightNames(*weights_), image_size_); }

  TokenLimits token_limits() const {
    const WeightNames names(*weights_);
    const int vocabulary = std::min({names.rows(names.token_table()), names.rows(names.own_or_token_table(head_name)),
                                     names.rows(names.own_or_token_table(decoder_table_name))});
    return {position_count(names, Stack::encoder) - image_tokens(), position_count(names, Stack::decoder), vocabulary,
            config_.search.no_repeat};
  }

  RunSettings settings() const {
    return {{"--model", weights_fingerprint(*weights_)},
            {"--data", examples_.fingerprint},
            {"--size", fmt::format("{}x{}", image_size_.width, image_size_.height)},
            {"--targets", options_.targets},
            {"--rank", std::to_string(options_.rank)},
            {"--alpha", fmt::format("{}", options_.alpha)},
            {"--rslora", options_.rslora ? "on" : "off"},
            {"--batch", std::to_string(options_.batch)},
            {"--accumulate", std::to_string(options_.accumulate)},
            {"--epochs", std::to_string(options_.epochs)},
            {"--learning-rate", fmt::format("{}", options_.learning_rate)},
            {"--seed", std::to_string(options_.seed)}};
  }

  /// Every batch has one shape, so a run that has memory for its first step has it for all.
  BatchShape prepare_images(const Device& device) {
    std::int64_t prompt = 0, answer = 0;
    for (const std::vector<Example>* examples : {&examples_.train, &examples_.valid}) {
      for (const Example& example : *examples) {
        prompt = std::max<std::int64_t>(prompt, std::ssize(example.prompt));
        answer = std::max<std::int64_t>(answer, std::ssize(example.answer));
      }
    }
    const TokenLimits limits = token_limits();
    const Precision precision =
        options_.precision == Precision::automatic ? device.info().precision : options_.precision;
    BatchShape shape = {
        options_.batch, image_size_,
        std::min(static_cast<int>(round_up(image_tokens() + prompt, 16)) - image_tokens(), limits.prompt),
        std::min(static_cast<int>(round_up(answer, 8)), limits.answer),
        precision == Precision::f16 ? DType::f16 : DType::f32};
    shape.takes_features = !layout_.changes_vision && images_.keep_features(config_, weights_, device, shape);
    return shape;
  }

  void run_epoch(int epoch, const std::vector<const Example*>& order) {
    const auto start_loading = [&](std::int64_t index) {
      if (index >= steps_per_epoch_) return std::future<std::vector<Row>>();
      return std::async(std::launch::async, [&, index] { return images_.rows(group_of(order, step_size_, index)); });
    };
    std::int64_t index = std::ssize(steps_) - epoch * steps_per_epoch_;
    for (std::future<std::vector<Row>> next = start_loading(index); next.valid();) {
      const std::vector<Row> rows = next.get();
      next = start_loading(++index);
      const double done = static_cast<double>(steps_.size()) / static_cast<double>(steps_per_epoch_ * options_.epochs);
      const double loss = trainer_.step(rows, options_.learning_rate * (1 - done));
      const bool ends_epoch = !next.valid();
      record(loss, ends_epoch ? validation_loss() : std::nullopt);
      if (ends_epoch || std::chrono::steady_clock::now() > saved_at_ + time_between_saves) save();
      try {
        options_.on_step(steps_.back());
      } catch (...) {
        save();
        throw;
      }
    }
  }

  std::optional<double> validation_loss() {
    if (examples_.valid.empty()) return std::nullopt;
    std::vector<const Example*> all;
    for (const Example& example : examples_.valid) all.push_back(&example);
    double loss = 0, tokens = 0;
    for (std::int64_t i = 0; i * options_.batch < std::ssize(all); ++i) {
      const std::vector<Row> rows = images_.rows(group_of(all, options_.batch, i));
      loss += trainer_.summed_loss(rows);
      tokens += static_cast<double>(answer_token_count(rows));
    }
    return static_cast<float>(loss / tokens);
  }

  /// Losses are rounded as they will be saved.
  void record(double loss, std::optional<double> validation) {
    const std::int64_t before = std::ssize(steps_);
    steps_.push_back({before + 1, steps_per_epoch_ * options_.epochs, static_cast<int>(before / steps_per_epoch_) + 1,
                      static_cast<float>(loss), validation});
  }

  void save() {
    const NamedTensors states = trainer_.states();
    saved_.save(states, steps_);
    save_adapter(layout_, states.at("adapter"), *weights_, folder_, options_);
    platform::write_file(options_.output + "/loss.svg", {loss_plot(steps_)});
    saved_at_ = std::chrono::steady_clock::now();
  }

  std::string folder_;
  FinetuneOptions options_;
  Config config_;
  std::shared_ptr<const WeightSource> weights_;
  Size image_size_;
  AdapterLayout layout_;
  Examples examples_;
  SavedRun saved_;
  ImageStore images_;
  Trainer trainer_;
  std::int64_t step_size_, steps_per_epoch_;
  std::vector<FinetuneStep> steps_;
  std::chrono::steady_clock::time_point saved_at_ = std::chrono::steady_clock::now();
};

}  // namespace
}  // namespace pumice::florence2::finetuning

namespace pumice::florence2 {

std::vector<FinetuneStep> finetune(const std::string& folder, const Device& device, const FinetuneOptions& options) {
  return finetuning::FinetuneRun(folder, device, options).run();
}

}  // namespace pumice::florence2
