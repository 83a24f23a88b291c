// Lesson 3: keep state from run to run, and filter a stream block by block.

#include <array>
#include <iostream>

#include <pumice/pumice.h>

namespace pm = pumice;

int main() {
  // An echo: y[t] = x[t] + x[t - 3] / 2. The start of each block needs the end of the one before.
  constexpr int block_samples = 4, delay = 3;
  pm::Graph graph("echo");
  const pm::Value x = graph.input("x", pm::DType::f32, {block_samples});

  // A state stays on the device, and starts as zeros. Its Value is what it held before this run.
  const pm::Value history = graph.state("history", pm::DType::f32, {delay});
  const pm::Value recent = pm::concat({history, x}, 0);
  graph.output("y", x + pm::crop(recent, 0, 0, block_samples) / 2);
  // Updates take effect together, after the run, so it does not matter where this line stands.
  graph.update(history, pm::crop(recent, 0, block_samples, delay));

  // With one CPU thread, a run takes no lock and makes no system call. Each session has states of its own.
  pm::Session session(pm::compile(graph, pm::Device::open("cpu", {.threads = 1})));

  // Session::run allocates its outputs, which an audio callback must not do. So look up the session's own tensors, and
  // run once, before the stream starts. Silence leaves the history at zero.
  const pm::DeviceTensor input = session.tensor("x"), output = session.tensor("y");
  session.submit();

  // These three calls allocate nothing: see docs/real-time.md.
  using Block = std::array<float, block_samples>;
  const auto callback = [&](Block& samples) {
    input.write_bytes(0, samples.data(), sizeof samples);
    session.submit();
    output.read_bytes(0, samples.data(), sizeof samples);
  };

  const auto play = [&](Block samples) {
    callback(samples);
    std::cout << "y:";
    for (const float sample : samples) std::cout << ' ' << sample;
    std::cout << '\n';
  };
  play({8, 0, 4, 0});
  play({0, 0, 0, 6});

  // A state can be read and written like an input. This forgets the last 6, whose echo would come next.
  session.tensor("history").write(pm::Tensor(pm::DType::f32, {delay}));
  play({0, 0, 0, 0});
}

// It prints:
// > y: 8 0 4 4
// > y: 0 2 0 6
// > y: 0 0 0 0
