// Runs a graph, then captions an image: embed CHECKPOINT_FOLDER IMAGE

#include <iostream>

#include <pumice/florence2.h>
#include <pumice/pumice.h>

namespace pm = pumice;

namespace {

void square_a_matrix(const pm::Device& device) {
  pm::Graph graph("square");
  const pm::Value x = graph.input("x", pm::DType::f32, {2, 2});
  graph.output("y", pm::matmul(x, x));

  pm::Session session(pm::compile(graph, device));
  const pm::Tensor y = session.run({{"x", pm::Tensor({2, 2}, {1, 2, 3, 4})}}).at("y");
  std::cout << "square:";
  for (const float value : y.values<float>()) std::cout << ' ' << value;
  std::cout << '\n';
}

void print_caption(const pm::Device& device, const char* checkpoint, const char* image_file) {
  const pm::florence2::Model model(checkpoint, device);
  const auto image = model.encode(pm::load_image(image_file));
  std::cout << "caption: " << model.run(image, {.task = pm::florence2::Task::caption}).text << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "usage: embed CHECKPOINT_FOLDER IMAGE\n";
    return 2;
  }
  const pm::Device device = pm::Device::open("auto");
  square_a_matrix(device);
  print_caption(device, argv[1], argv[2]);
} catch (const pm::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
