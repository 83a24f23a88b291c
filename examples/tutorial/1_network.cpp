// Lesson 1: build a network, compile it and run it.

#include <iostream>

#include <pumice/pumice.h>

namespace pm = pumice;

int main() {
  // A Graph records operations, and computes nothing. A Value stands for a tensor in it, whose dtype and shape are
  // known from the start.
  pm::Graph graph("edges");
  const pm::Value signal = graph.input("signal", pm::DType::f32, {1, 1, 6});

  // A Tensor is an array in host memory. Ops have PyTorch's layouts, so this filter is [outputs, inputs, taps].
  const pm::Value difference = graph.constant(pm::Tensor({1, 1, 2}, {-1, 1}));
  const pm::Value rises = pm::relu(pm::conv1d(signal, difference)) * 0.5;
  graph.output("rises", rises);
  std::cout << "rises is " << pm::to_string(rises.type()) << '\n';

  // Each op checks its operands at once, so a mistake throws on the line that made it.
  try {
    pm::add(signal, rises);
  } catch (const pm::Error&) {
    std::cout << "6 samples cannot be added to 5\n";
  }

  // Compiling fuses the ops into kernels for one device, and Executable::plan() lists them. It is the slow step, so do
  // it once. "auto" is the best GPU, or else the CPU.
  const pm::Device device = pm::Device::open("auto");
  const pm::Executable executable = pm::compile(graph, device);

  // A Session holds the memory that a run needs. Threads may share an executable, each with a session of its own.
  pm::Session session(executable);
  const pm::NamedTensors outputs = session.run({{"signal", pm::Tensor({1, 1, 6}, {0, 2, 8, 8, 3, 4})}});
  std::cout << "rises:";
  for (const float rise : outputs.at("rises").values<float>()) std::cout << ' ' << rise;
  std::cout << '\n';
}

// It prints:
// > rises is f32[1, 1, 5]
// > 6 samples cannot be added to 5
// > rises: 1 3 0 0 0.5
