// The three kernels that take most of a transformer's time.

#include <fmt/core.h>

#include <chrono>

#include "doctor/operands.h"
#include "doctor/report.h"

namespace pumice::doctor {
namespace {

/// Of one run, in the first batch of runs that takes a fifth of a second.
double milliseconds_of(Operands make, const Value& result, const Device& device, Precision precision) {
  make.graph.output("y", result);
  Session session(compile(make.graph, device, {.precision = precision}));
  session.run(make.inputs);
  for (int runs = 1;; runs *= 2) {
    const auto start = std::chrono::steady_clock::now();
    session.submit(runs);
    session.wait();
    const double ms = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
    if (ms >= 200) return ms / runs;
  }
}

}  // namespace

std::vector<Timing> run_timings(const Device& device, Precision precision) {
  const DeviceInfo& info = device.info();
  if (precision == Precision::automatic) precision = info.precision;
  const DType dtype =
      (precision == Precision::int8 ? info.precision : precision) == Precision::f16 ? DType::f16 : DType::f32;
  // Florence-2-base's sizes. A software driver would take minutes over them.
  const std::int64_t shrink = !info.is_gpu && !info.tiers.empty() ? 16 : 1;
  std::vector<Timing> timings;
  const auto time = [&](const std::string& name, const Operands& make, const Value& y, double work, const char* unit) {
    const double ms = milliseconds_of(make, y, device, precision);
    timings.push_back({name, precision, ms, work / ms / 1e6, unit});
  };

  Operands product{dtype};
  const std::int64_t rows = 2304 / shrink, columns = 2048 / shrink;
  const Value x = product.input({rows, 512});
  time(fmt::format("product {} x {} x 512", rows, columns), product, linear(x, product.weight({columns, 512})),
       2.0 * rows * columns * 512, "GFLOP/s");

  Operands heads{dtype};
  const std::int64_t length = 592 / shrink;
  const Value q = heads.input({1, 12, length, 64}), k = heads.input(q.shape()), v = heads.input(q.shape());
  time(fmt::format("attention 12 x {} x 64", length), heads, attention(q, k, v), 4.0 * 12 * length * length * 64,
       "GFLOP/s");

  Operands head{dtype};
  const std::int64_t tokens = 51328 / shrink;
  const Value hidden = head.input({1, 768});
  const std::size_t weight_bytes = precision == Precision::int8 ? 1 : size_of(dtype);
  time(fmt::format("product 1 x {} x 768", tokens), head, linear(hidden, head.weight({tokens, 768})),
       768.0 * tokens * weight_bytes, "GB/s");
  return timings;
}

}  // namespace pumice::doctor
