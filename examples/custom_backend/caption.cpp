// Runs Florence-2 on the backend of this folder: loops-caption CHECKPOINT_FOLDER IMAGE

#include <iostream>

#include <pumice/florence2.h>

#include "loops_backend.h"

namespace pm = pumice;

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "usage: loops-caption CHECKPOINT_FOLDER IMAGE\n";
    return 2;
  }
  loops::register_backend();
  const pm::florence2::Model model(argv[1], pm::Device::open("loops"));
  const auto image = model.encode(pm::load_image(argv[2]));
  std::cout << model.run(image, {.task = pm::florence2::Task::caption}).text << '\n';
} catch (const pm::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
