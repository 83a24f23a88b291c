// Large matrix products with a constant right-hand side, as in a linear layer.

#include <fmt/core.h>
#include <pumice/pumice.h>

#include <cmath>
#include <random>
#include <stdexcept>

#include "bench.h"

namespace pumice::bench {
namespace {

struct GemmSize {
  std::int64_t m, n, k;
};

Tensor gemm_operand(std::int64_t rows, std::int64_t columns, std::minstd_rand& random) {
  Tensor tensor(DType::f32, {rows, columns});
  std::uniform_real_distribution<float> uniform(-1, 1);
  for (float& value : tensor.mutable_values<float>()) value = uniform(random);
  return tensor;
}

/// Over a sample of the results, against sums in double.
double sampled_gemm_error(const Tensor& x, const Tensor& w, const Tensor& y, GemmSize size, std::minstd_rand& random) {
  double difference = 0, magnitude = 0;
  for (int sample = 0; sample < 1000; ++sample) {
    const std::int64_t row = static_cast<std::int64_t>(random()) % size.m;
    const std::int64_t column = static_cast<std::int64_t>(random()) % size.n;
    const float* a = &x.values<float>()[row * size.k];
    const float* b = &w.values<float>()[column * size.k];
    double exact = 0;
    for (std::int64_t k = 0; k < size.k; ++k) exact += double{a[k]} * b[k];
    difference += std::pow(y.values<float>()[row * size.n + column] - exact, 2);
    magnitude += exact * exact;
  }
  return std::sqrt(difference / magnitude);
}

void time_gemm(const Settings& settings, GemmSize size) {
  std::minstd_rand random;
  const Tensor x = gemm_operand(size.m, size.k, random), w = gemm_operand(size.n, size.k, random);
  Graph graph("gemm");
  graph.output("y", linear(graph.input("x", DType::f32, x.shape()), graph.param("w", DType::f32, w.shape())));
  Session session(compile(graph, Parameters(settings.device, NamedTensors{{"w", w}}), {settings.precision}));

  const std::string workload = fmt::format("gemm {}x{}x{}", size.m, size.n, size.k);
  const double error = sampled_gemm_error(x, w, session.run({{"x", x}}).at("y"), size, random);
  const Precision precision =
      settings.precision == Precision::automatic ? settings.device.info().precision : settings.precision;
  if (!(error < (precision == Precision::f32 ? 1e-5 : 1e-2))) {
    throw std::runtime_error(fmt::format("{} has a relative error of {}", workload, error));
  }
  const auto run = [&] {
    session.submit();
    session.wait();
  };
  const double ms = median_ms(run, settings.repeats_or(15, 7), 1);
  const double gigaflops = 2e-9 * static_cast<double>(size.m * size.n * size.k);
  report(workload, ms, {{"gflops", gigaflops / ms * 1e3}, {"relative_error", error}});
  profile_once(settings, workload, run);
}

}  // namespace

void run_gemm(const Settings& settings) {
  for (const GemmSize size :
       {GemmSize{2048, 2048, 2048}, {2304, 2048, 512}, {2304, 512, 2048}, {36864, 512, 128}, {640, 3072, 768}}) {
    time_gemm(settings, size);
  }
}

}  // namespace pumice::bench
