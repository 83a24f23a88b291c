// Lesson 4: chain sessions, so that data stays on the device.

#include <iostream>

#include <pumice/pumice.h>

namespace pm = pumice;

int main() {
  // A model is often several graphs that run at different rates, as an encoder runs once and its decoder many times.
  // Here one graph finds a vector's squared length, and another takes a step of Newton's method towards its root.
  pm::Graph measure("measure");
  const pm::Value x = measure.input("x", pm::DType::f32, {3});
  measure.output("square", pm::sum(x * x));

  pm::Graph refine("refine");
  const pm::Value square = refine.input("square", pm::DType::f32, {});
  const pm::Value root = refine.state("root", pm::DType::f32, {});
  refine.update(root, (root + square / root) / 2);

  const pm::Device device = pm::Device::open("auto");
  pm::Session first(pm::compile(measure, device)), second(pm::compile(refine, device));

  // A DeviceTensor is an array in the device's memory. After this, the first session writes where the second reads.
  second.bind("square", first.tensor("square"));

  for (const pm::Tensor& vector : {pm::Tensor({3}, {1, 2, 2}), pm::Tensor({3}, {2, 3, 6})}) {
    first.tensor("x").write(vector);
    second.tensor("root").write(pm::Tensor({}, {1}));

    // On a GPU, submit returns at once. One thread's work takes effect in the order given, so no wait comes between.
    first.submit();
    // Ten runs in one submission, each of which starts from the state that the last one left.
    second.submit(10);

    // Only a read waits for the device.
    const pm::Tensor length = second.tensor("root").read();
    std::cout << "length: " << length.values<float>()[0] << '\n';
  }
}

// It prints:
// > length: 3
// > length: 7
