// One ONNX session over inputs of many shapes, with all compiling counted. peer_speech.py makes the folder: model.onnx,
// and inputs.safetensors, whose tensors are named RUN/INPUT.

#include <chrono>
#include <map>
#include <stdexcept>

#include <pumice/onnx.h>
#include <pumice/safetensors.h>

#include "bench.h"

namespace pumice::bench {
namespace {

std::map<std::string, NamedTensors> inputs_by_run(const std::string& path) {
  const auto file = open_safetensors(path);
  std::map<std::string, NamedTensors> runs;
  for (const std::string& name : file->names()) {
    const std::size_t slash = name.find('/');
    runs[name.substr(0, slash)].set(name.substr(slash + 1), file->read(name));
  }
  if (runs.empty()) throw std::runtime_error(path + " holds no inputs");
  return runs;
}

}  // namespace

void run_onnx(const Settings& settings) {
  const auto runs = inputs_by_run(settings.model + "/inputs.safetensors");
  const auto start = std::chrono::steady_clock::now();
  const auto elapsed_ms = [&] {
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  };
  onnx::Session session(settings.model + "/model.onnx", settings.device, {.precision = settings.precision});
  const double load_ms = elapsed_ms();
  double first_ms = 0, entries = 0;
  for (const auto& run : runs) {
    for (const auto& output : session.run(run.second)) entries += static_cast<double>(output.second.elements());
    if (first_ms == 0) first_ms = elapsed_ms() - load_ms;
  }
  report("onnx new shapes", elapsed_ms(),
         {{"load_ms", load_ms},
          {"first_run_ms", first_ms},
          {"output_entries", entries},
          {"compilations", static_cast<double>(session.report().compilations)}});
  const auto run_last = [&] { session.run(runs.rbegin()->second); };
  report("onnx same shape", median_ms(run_last, settings.repeats_or(20, 3), 0));
  profile_once(settings, "onnx same shape", run_last);
}

}  // namespace pumice::bench
