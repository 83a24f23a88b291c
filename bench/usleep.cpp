// U-Sleep over a tenth of a night and a whole one, with the signal on the device. bench/peer_usleep.py is the peer.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include <pumice/pumice.h>

#include "bench.h"
#include "common/seeded.h"
#include "usleep/network.h"

namespace pumice::bench {
namespace {

constexpr std::int64_t night_epochs = 960;

// An output depends on less than 16 epochs on each side, and no level pads a multiple of 16 epochs. So a night's last
// 16 epochs get the scores that they get in its last 32 alone, which the reference backend can afford.
constexpr std::int64_t checked_epochs = 16;
constexpr std::int64_t excerpt_epochs = 2 * checked_epochs;

/// The last `epochs` of one seeded night.
Tensor end_of_night(std::int64_t epochs) {
  const std::int64_t length = epochs * usleep::epoch_samples;
  Tensor signal(DType::f32, {1, 2, length});
  std::int64_t i = 0;
  for (float& sample : signal.mutable_values<float>()) {
    sample = seeded::value(static_cast<std::uint32_t>(i / length), length - i % length);
    ++i;
  }
  return signal;
}

std::vector<float> last_scores(const Tensor& probabilities) {
  const auto scores = probabilities.values<float>().last(checked_epochs * usleep::stage_names.size());
  return {scores.begin(), scores.end()};
}

double checked_score_error(const std::vector<float>& actual, const std::vector<float>& expected, double limit) {
  double largest = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const double error = std::abs(actual[i] - expected[i]);
    if (!(error < limit)) throw std::runtime_error(fmt::format("usleep: a probability is off by {}", error));
    largest = std::max(largest, error);
  }
  return largest;
}

}  // namespace

void run_usleep(const Settings& settings) {
  const NamedTensors weights = usleep::seeded_weights();
  Session oracle(compile(usleep::build_network(1, excerpt_epochs), Parameters(Device::open("reference"), weights)));
  const std::vector<float> expected =
      last_scores(oracle.run({{"signal", end_of_night(excerpt_epochs)}}).at("probabilities"));

  const Precision precision =
      settings.precision == Precision::automatic ? settings.device.info().precision : settings.precision;
  const Parameters parameters(settings.device, weights);
  // The short one goes first, since the peak memory only grows.
  for (const std::int64_t epochs : {night_epochs / 10, night_epochs}) {
    Session session(compile(usleep::build_network(1, epochs), parameters, {.precision = precision}));
    const Tensor probabilities = session.run({{"signal", end_of_night(epochs)}}).at("probabilities");
    const double error =
        checked_score_error(last_scores(probabilities), expected, precision == Precision::f32 ? 1e-5 : 1e-2);
    const auto run = [&] {
      session.submit();
      session.wait();
    };
    const std::string workload =
        fmt::format("usleep {} [1, 2, {}]", to_string(precision), epochs * usleep::epoch_samples);
    const double ms = median_ms(run, settings.repeats_or(9, 3), 1);
    report(workload, ms,
           {{"peak_mb", static_cast<double>(settings.device.peak_memory_bytes()) / 1e6}, {"largest_error", error}});
    profile_once(settings, workload, run);
  }
}

}  // namespace pumice::bench
