// EEGDM's backbone on seeded weights, with the signal on the device. bench/peer_eegdm.py is the peer.

#include "eegdm/eegdm.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include <pumice/pumice.h>

#include "bench.h"
#include "common/seeded.h"

namespace pumice::bench {
namespace {

/// A batch starts with the signals of any smaller one.
NamedTensors eegdm_inputs(std::int64_t batch) {
  return {{"signal", seeded::tensor({batch, eegdm::Sizes().channels, eegdm::published_length}, 1)},
          {"step", Tensor({}, std::vector<std::int32_t>{25})}};
}

/// PyTorch's, or else the CPU's for the first signal.
std::vector<float> expected_prediction(const Settings& settings, const eegdm::Weights& weights) {
  if (!settings.reference.empty()) return open_safetensors(settings.reference)->read("prediction").to_vector<float>();
  Session session(
      compile(eegdm::build_predictor(weights, 1, eegdm::published_length), Parameters(Device::open("cpu"), weights)));
  return session.run(eegdm_inputs(1)).at("prediction").to_vector<float>();
}

/// As a share of the largest expected value, over the signals that both have.
double checked_prediction_error(const std::vector<float>& actual, const std::vector<float>& expected, double limit) {
  float scale = 0;
  for (const float value : expected) scale = std::max(scale, std::abs(value));
  double largest = 0;
  for (std::size_t i = 0; i < std::min(actual.size(), expected.size()); ++i) {
    const double error = std::abs(actual[i] - expected[i]) / scale;
    if (!(error < limit)) throw std::runtime_error(fmt::format("eegdm: a prediction is off by {}", error));
    largest = std::max(largest, error);
  }
  return largest;
}

}  // namespace

void run_eegdm(const Settings& settings) {
  const eegdm::Weights weights = weights_from(eegdm::seeded_weights());
  const std::vector<float> expected = expected_prediction(settings, weights);
  const Precision precision =
      settings.precision == Precision::automatic ? settings.device.info().precision : settings.precision;
  const Parameters parameters(settings.device, weights);
  for (const int batch : settings.batches.empty() ? std::vector{1, 16} : settings.batches) {
    const Graph graph = eegdm::build_predictor(weights, batch, eegdm::published_length);
    Session session(compile(graph, parameters, {.precision = precision}));
    const double error = checked_prediction_error(session.run(eegdm_inputs(batch)).at("prediction").to_vector<float>(),
                                                  expected, precision == Precision::f32 ? 1e-3 : 2e-2);
    const auto run = [&] {
      session.submit();
      session.wait();
    };
    const std::string workload = fmt::format("eegdm predict batch={}", batch);
    report(workload, median_ms(run, settings.repeats_or(9, 1), settings.device.info().is_gpu ? 1 : 0),
           {{"largest_error", error}});
    profile_once(settings, workload, run);
  }
}

}  // namespace pumice::bench
