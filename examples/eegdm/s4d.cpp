#include "eegdm/s4d.h"

#include <array>
#include <complex>
#include <numeric>

namespace pumice::eegdm {
namespace {

using Pole = std::complex<double>;

/// Powers are found for one run of lags, and scaled for the others.
constexpr std::int64_t lag_run = 32;

/// kernels[d][j] += Re(weights[d] ratio^j), over whole runs.
void add_mode(Pole ratio, std::array<Pole, 2> weights, std::array<std::vector<float>, 2>& kernels) {
  float re[lag_run], im[lag_run];
  Pole power = 1;
  for (std::int64_t j = 0; j < lag_run; ++j, power *= ratio) {
    re[j] = static_cast<float>(power.real());
    im[j] = static_cast<float>(power.imag());
  }
  for (int d = 0; d < 2; ++d) {
    // What has died away is left out, as subnormal numbers are slow.
    for (std::size_t start = 0; start < kernels[d].size() && !(std::norm(weights[d]) < 1e-40); start += lag_run) {
      const auto weight = static_cast<std::complex<float>>(weights[d]);
      const float a = weight.real(), b = weight.imag();
      float* kernel = kernels[d].data() + start;
      for (std::int64_t j = 0; j < lag_run; ++j) kernel[j] += a * re[j] - b * im[j];
      weights[d] *= power;
    }
  }
}

}  // namespace

S4dFilters s4d_filters(const nn::Scope& layer, std::int64_t features, std::int64_t length) {
  const auto read = [&](const std::string& name, const Shape& shape) {
    return layer.weights().read(layer.param(name, shape).node().name()).to_vector<float>();
  };
  const std::int64_t modes = layer.param("kernel.A_real", {features, nn::any_size}).dim(1), taps = 2 * length - 1;
  const auto direct = read("D", {1, features}), log_dt = read("kernel.inv_dt", {features, 1});
  const auto log_decay = read("kernel.A_real", {features, modes}), rate = read("kernel.A_imag", {features, modes});
  const auto b = read("kernel.B", {1, features, modes, 2}), c = read("kernel.C", {2, features, modes, 2});

  S4dFilters filters{Tensor(DType::f32, {features, taps}), Tensor(DType::f32, {features, length})};
  for (std::int64_t feature = 0; feature < features; ++feature) {
    // K_d[j] = 2 Re sum_n B_n C_dn (exp(dt A_n) - 1) / A_n exp(j dt A_n)
    std::array<std::vector<float>, 2> kernels;
    kernels.fill(std::vector<float>((length + lag_run - 1) / lag_run * lag_run));
    for (std::int64_t n = feature * modes; n < (feature + 1) * modes; ++n) {
      const Pole a(-std::exp(double{log_decay[n]}), -rate[n]), ratio = std::exp(std::exp(double{log_dt[feature]}) * a);
      const Pole gain = 2.0 * Pole(b[2 * n], b[2 * n + 1]) * (ratio - 1.0) / a;
      const std::int64_t back = n + features * modes;
      add_mode(ratio, {gain * Pole(c[2 * n], c[2 * n + 1]), gain * Pole(c[2 * back], c[2 * back + 1])}, kernels);
    }
    // The forward kernel starts at the present sample, and the backward one at the next.
    const auto filter = filters.taps.mutable_values<float>().subspan(feature * taps, taps);
    std::reverse_copy(kernels[1].begin(), kernels[1].begin() + length - 1, filter.begin());
    std::copy_n(kernels[0].begin(), length, filter.begin() + length - 1);
    filter[length - 1] += direct[feature];

    // At time t, taps t to t + length - 1 meet the signal.
    const auto response = filters.response_to_ones.mutable_values<float>().subspan(feature * length, length);
    double total = std::accumulate(filter.begin(), filter.begin() + length - 1, 0.0);
    for (std::int64_t t = 0; t < length; ++t) {
      total += filter[t + length - 1];
      response[t] = static_cast<float>(total);
      total -= filter[t];
    }
  }
  return filters;
}

}  // namespace pumice::eegdm
