#include <pumice/florence2_finetune.h>

#include "bindings.h"

namespace pumice::python {
namespace {

using florence2::FinetuneOptions;
using florence2::FinetuneStep;

nb::tuple step_fields(const FinetuneStep& step) {
  return nb::make_tuple(step.step, step.steps, step.epoch, step.loss, step.validation_loss);
}

/// `given` has the keyword arguments of pumice.florence2.finetune.
FinetuneOptions finetune_options(const nb::dict& given) {
  const auto read = [&](const char* name, auto& member) {
    if (nb::try_cast(given[name], member)) return;
    throw Error(ErrorKind::invalid_argument, std::string(name) + " cannot be " + nb::repr(given[name]).c_str());
  };
  const auto path = [&](const char* name) { return string_of(nb::cast<nb::bytes>(given[name])); };
  FinetuneOptions options = {.data = path("data"), .output = path("output"), .tokenizer = path("tokenizer")};
  read("prompt", options.prompt);
  read("background", options.image_options.background);
  read("max_pixels", options.image_options.max_pixels);
  read("targets", options.targets);
  read("rank", options.rank);
  read("alpha", options.alpha);
  read("rslora", options.rslora);
  read("batch", options.batch);
  read("accumulate", options.accumulate);
  read("epochs", options.epochs);
  read("learning_rate", options.learning_rate);
  read("seed", options.seed);
  std::string precision;
  read("precision", precision);
  options.precision = precision_named(precision);
  std::optional<std::pair<int, int>> size;
  read("image_size", size);
  if (size) options.image_size = {size->first, size->second};
  return options;
}

/// Both callbacks are Python functions, so calling one also raises a Ctrl-C that is waiting.
nb::list finetune_adapter(const nb::bytes& name, const Device& device, const nb::dict& given,
                          const nb::callable& on_step, const nb::callable& on_notice) {
  FinetuneOptions options = finetune_options(given);
  options.on_step = [&](const FinetuneStep& step) {
    const nb::gil_scoped_acquire gil;
    if (gil.is_valid()) on_step(step_fields(step));
  };
  options.on_notice = [&](const std::string& text) {
    const nb::gil_scoped_acquire gil;
    if (gil.is_valid()) on_notice(lenient_str(text));
  };
  Signals signals;
  const hub::Options hub = {.on_progress = [&](const hub::Progress&) { return !signals.arrived(); },
                            .on_notice = options.on_notice};
  const std::vector<FinetuneStep> steps = signals.run([&, checkpoint = string_of(name)] {
    if (!options.tokenizer.empty()) options.tokenizer = florence2::locate_tokenizer(options.tokenizer, hub);
    return florence2::finetune(florence2::locate(checkpoint, hub), device, options);
  });
  nb::list history;
  for (const FinetuneStep& step : steps) history.append(step_fields(step));
  return history;
}

}  // namespace

void bind_finetune(nb::module_& module) { module.def("finetune", finetune_adapter); }

}  // namespace pumice::python
