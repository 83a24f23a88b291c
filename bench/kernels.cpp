// Single ops with their data on the device, beside a plain copy. bench/peer_kernels.py times the same in PyTorch.

#include <fmt/core.h>

#include <cmath>
#include <stdexcept>

#include <pumice/pumice.h>

#include "bench.h"
#include "common/seeded.h"

namespace pumice::bench {
namespace {

constexpr int calls_a_submission = 10;

/// A graph with one output, "y". Its tensors hold `seeded::value`s, so an element of the result can be worked out anew.
struct KernelWorkload {
  std::string name;
  std::function<double(std::int64_t index)> expected;
  Graph graph = Graph("kernel");
  NamedTensors inputs = {}, weights = {};

  Value input(const std::string& input_name, const Tensor& contents) {
    inputs.set(input_name, contents);
    return graph.input(input_name, contents.dtype(), contents.shape());
  }
};

KernelWorkload copy_workload(std::int64_t count) {
  KernelWorkload workload{fmt::format("copy f32 [{}]", count), [](std::int64_t i) { return seeded::value(1, i); }};
  workload.graph.output("y", workload.input("x", seeded::tensor({count}, 1)));
  return workload;
}

KernelWorkload cross_entropy_workload(std::int64_t rows, std::int64_t classes) {
  const float share = 1 / static_cast<float>(classes);
  const auto loss = [=](std::int64_t row) {
    double exponentials = 0, weighted = 0;
    for (std::int64_t i = row * classes; i < (row + 1) * classes; ++i) {
      const double logit = 4 * seeded::value(1, i);
      exponentials += std::exp(logit);
      weighted += (share + share * seeded::value(2, i)) * logit;
    }
    return std::log(exponentials) - weighted;
  };
  const Shape shape{rows, classes};
  KernelWorkload workload{"softmax_cross_entropy f32 " + to_string(shape), loss};
  const Value logits = workload.input("logits", seeded::tensor(shape, 1, 4));
  workload.graph.output(
      "y", softmax_cross_entropy(logits, workload.input("targets", seeded::tensor(shape, 2, share, share))));
  return workload;
}

KernelWorkload conv_transpose_workload(DType dtype, const Shape& x, const Shape& w, std::int64_t stride) {
  const std::int64_t padding = (w[2] - stride) / 2, length = x[2] * stride;
  const auto sum = [=](std::int64_t index) {
    const std::int64_t item = index / length / w[1], filter = index / length % w[1], reach = index % length + padding;
    double total = 0;
    for (std::int64_t tap = reach % stride; tap < w[2] && tap <= reach; tap += stride) {
      const std::int64_t sample = (reach - tap) / stride;
      for (std::int64_t c = 0; c < x[1] && sample < x[2]; ++c) {
        total += double{seeded::value(1, (item * x[1] + c) * x[2] + sample)} *
                 seeded::value(2, (c * w[1] + filter) * w[2] + tap);
      }
    }
    return total;
  };
  KernelWorkload workload{fmt::format("conv_transpose1d torch.float{} x={} w={} stride={}", 8 * size_of(dtype),
                                      to_string(x), to_string(w), stride),
                          sum};
  workload.weights.set("w", seeded::tensor(w, 2).to(dtype));
  const Value signal = workload.input("x", seeded::tensor(x, 1).to(dtype));
  workload.graph.output(
      "y", conv_transpose1d(signal, workload.graph.param("w", dtype, w), {.stride = stride, .padding = padding}));
  return workload;
}

KernelWorkload interpolation_workload(const Shape& shape, std::int64_t length) {
  const auto blend = [length, samples = shape.back()](std::int64_t index) {
    const double position = static_cast<double>(index % length * (samples - 1)) / static_cast<double>(length - 1);
    const std::int64_t first = index / length * samples + static_cast<std::int64_t>(position);
    return std::lerp(double{seeded::value(1, first)}, double{seeded::value(1, first + 1)},
                     position - std::floor(position));
  };
  KernelWorkload workload{fmt::format("interpolate1d f32 {} to {}", to_string(shape), length), blend};
  workload.graph.output("y", interpolate1d(workload.input("x", seeded::tensor(shape, 1)), length));
  return workload;
}

/// The relative error of the first element, the last, and some in between.
double sampled_kernel_error(const KernelWorkload& workload, const DeviceTensor& y) {
  const std::int64_t count = y.type().elements();
  double difference = 0, magnitude = 0;
  for (int sample = 0; sample < 200; ++sample) {
    const std::int64_t index = sample < 2 ? sample * (count - 1) : seeded::bits(3, sample) % count;
    Tensor element(y.type().dtype, {});
    y.read_bytes(index * element.bytes(), element.mutable_data(), element.bytes());
    const double expected = workload.expected(index);
    difference += std::pow(element.to_vector<float>()[0] - expected, 2);
    magnitude += expected * expected;
  }
  return std::sqrt(difference / magnitude);
}

/// Returns its GB/s. `copy_rate` is 0 for the copy itself.
double time_kernel(const Settings& settings, const KernelWorkload& workload, double copy_rate) {
  Session session(compile(workload.graph, Parameters(settings.device, workload.weights)));
  const DeviceTensor y = session.tensor("y");
  std::size_t bytes = y.type().bytes();
  for (const auto& [name, tensor] : workload.weights) bytes += tensor.bytes();
  for (const auto& [name, tensor] : workload.inputs) {
    session.tensor(name).write(tensor);
    bytes += tensor.bytes();
  }
  const auto run = [&](int calls) {
    session.submit(calls);
    session.wait();
  };
  const double ms = median_ms([&] { run(calls_a_submission); }, settings.repeats_or(9, 2)) / calls_a_submission;

  const double error = sampled_kernel_error(workload, y);
  if (!(error < (y.type().dtype == DType::f32 ? 1e-5 : 1e-3))) {
    throw std::runtime_error(fmt::format("{} has a relative error of {}", workload.name, error));
  }
  const double rate = static_cast<double>(bytes) / ms / 1e6;
  report(workload.name, ms,
         {{"gb_per_s", rate}, {"of_copy", copy_rate > 0 ? rate / copy_rate : 1}, {"relative_error", error}});
  profile_once(settings, workload.name, [&] { run(1); });
  return rate;
}

}  // namespace

void run_kernels(const Settings& settings) {
  const bool on_gpu = settings.device.info().is_gpu;
  const std::int64_t batch = on_gpu ? 16 : 1;
  const DType filter_dtype = on_gpu ? DType::f16 : DType::f32;
  const double copy_rate = time_kernel(settings, copy_workload(batch << 24), 0);
  const auto time = [&](const KernelWorkload& workload) { time_kernel(settings, workload, copy_rate); };
  time(cross_entropy_workload(batch * 512, 51289));
  time(cross_entropy_workload(batch * 16384, 1000));
  time(cross_entropy_workload(batch * 262144, 5));
  time(conv_transpose_workload(filter_dtype, {batch, 512, 1024}, {512, 256, 16}, 8));
  time(conv_transpose_workload(filter_dtype, {batch, 128, 65536}, {128, 64, 4}, 2));
  time(interpolation_workload({batch, 16, 460800}, 921600));
}

}  // namespace pumice::bench
