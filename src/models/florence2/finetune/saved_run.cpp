#include "models/florence2/finetune/saved_run.h"

#include <cmath>

#include "core/check.h"

namespace pumice::florence2::finetuning {
namespace {

std::string lock_path_in(const std::string& folder) {
  std::string path = folder + "/.lock";
  platform::make_parent_folders(path);
  return path;
}

}  // namespace

SavedRun::SavedRun(const std::string& folder, RunSettings settings)
    : path_(folder + "/training.state"),
      settings_(std::move(settings)),
      lock_(platform::File::for_appending(lock_path_in(folder))) {
  if (!lock_.try_lock()) fail(ErrorKind::invalid_file, "{}: another run is writing there", folder);
  if (platform::exists(path_)) {
    check_settings(folder);
    return;
  }
  for (const char* name : {"adapter_model.safetensors", "adapter_model.bin", "adapter_config.json", "loss.svg"}) {
    if (!platform::name_is_taken(folder + "/" + name)) continue;
    fail(ErrorKind::invalid_file, "{}: has {}, but no run to go on with; choose another --output", folder, name);
  }
}

void SavedRun::check_settings(const std::string& folder) const {
  const std::shared_ptr<const WeightSource> saved = states();
  for (const auto& [flag, value] : settings_) {
    const std::vector<std::uint8_t> bytes = saved->read(flag).to_vector<std::uint8_t>();
    const std::string before(bytes.begin(), bytes.end());
    if (before == value) continue;
    const bool is_fingerprint = flag == "--model" || flag == "--data";
    fail(ErrorKind::invalid_file, "{}: holds a run with {}; choose another --output", folder,
         is_fingerprint ? "other contents in " + flag : fmt::format("{} {}, not {}", flag, before, value));
  }
}

std::shared_ptr<const WeightSource> SavedRun::states() const {
  return platform::exists(path_) ? open_safetensors(path_) : nullptr;
}

std::vector<FinetuneStep> SavedRun::steps() const {
  const std::shared_ptr<const WeightSource> saved = states();
  const std::vector<float> losses = saved ? saved->read("losses").to_vector<float>() : std::vector<float>();
  std::vector<FinetuneStep> steps(losses.size() / 2);
  for (std::size_t i = 0; i < steps.size(); ++i) {
    steps[i].loss = losses[2 * i];
    if (!std::isnan(losses[2 * i + 1])) steps[i].validation_loss = losses[2 * i + 1];
  }
  return steps;
}

void SavedRun::save(NamedTensors states, const std::vector<FinetuneStep>& steps) const {
  std::vector<float> losses;
  for (const FinetuneStep& step : steps) {
    losses.insert(losses.end(),
                  {static_cast<float>(step.loss), static_cast<float>(step.validation_loss.value_or(NAN))});
  }
  states.set("losses", Tensor({std::ssize(steps), 2}, losses));
  for (const auto& [flag, value] : settings_) {
    states.set(flag, Tensor({std::ssize(value)}, std::vector<std::uint8_t>(value.begin(), value.end())));
  }
  save_safetensors(path_, states);
}

}  // namespace pumice::florence2::finetuning
