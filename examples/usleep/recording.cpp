#include "usleep/recording.h"

#include <algorithm>
#include <cmath>

#include <pumice/error.h>
#include <pumice/npy.h>

#include "usleep/network.h"

namespace pumice::usleep {
namespace {

/// Linear between the two nearest ranks, as in NumPy. It reorders `values`.
double quantile(std::vector<float>& values, double share) {
  const double rank = share * static_cast<double>(values.size() - 1);
  const auto below = values.begin() + static_cast<std::ptrdiff_t>(rank);
  std::nth_element(values.begin(), below, values.end());
  return std::lerp(double{*below}, double{*std::min_element(below + 1, values.end())}, rank - std::floor(rank));
}

void scale_channel(std::span<const float> raw, std::span<float> scaled) {
  std::vector<float> values(raw.begin(), raw.end());
  const double median = quantile(values, 0.5);
  const double low = quantile(values, 0.25), high = quantile(values, 0.75);
  const double range = high - low, limit = 20 * range;
  // The authors clip around zero. That would flatten a channel with a large offset, so its median serves instead.
  const double centre = low < -limit || high > limit ? median : 0;
  const double divisor = range > 0 ? range : 1;  // An electrode that came off gives a flat line.
  std::ranges::transform(raw, scaled.begin(), [&](float sample) {
    return static_cast<float>((std::clamp<double>(sample, centre - limit, centre + limit) - median) / divisor);
  });
}

}  // namespace

Tensor load_recordings(const std::string& path) {
  const Tensor raw = load_npy(path).to(DType::f32);
  const auto reject = [&](const std::string& reason) { return Error(ErrorKind::invalid_file, path + ": " + reason); };
  Shape shape = raw.shape();
  if (shape.size() == 2) shape.insert(shape.begin(), 1);
  if (shape.size() != 3 || shape[1] != 2 || raw.elements() == 0 || shape[2] % epoch_samples != 0) {
    throw reject("the shape must be [2, L] or [N, 2, L], with L a multiple of " + std::to_string(epoch_samples) +
                 ", but is " + to_string(raw.shape()));
  }
  if (!std::ranges::all_of(raw.values<float>(), [](float sample) { return std::isfinite(sample); })) {
    throw reject("a sample is NaN or infinite");
  }
  Tensor signal(DType::f32, shape);
  for (std::int64_t start = 0; start < raw.elements(); start += shape[2]) {
    scale_channel(raw.values<float>().subspan(start, shape[2]),
                  signal.mutable_values<float>().subspan(start, shape[2]));
  }
  return signal;
}

}  // namespace pumice::usleep
