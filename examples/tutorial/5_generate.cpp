// Lesson 5: generate tokens, greedily, with beams and by sampling.

#include <array>
#include <iostream>

#include <pumice/generate.h>
#include <pumice/pumice.h>

namespace pm = pumice;
namespace generate = pumice::generate;

namespace {

enum Token { start, end, the, cat, dog, sleeps, barks, token_count };
constexpr std::array<const char*, token_count> words = {"<s>", "</s>", "the", "cat", "dog", "sleeps", "barks"};

// The smallest language model: row i holds the probability of each token after token i.
pm::Tensor next_token_table() {
  return {{token_count, token_count}, {0, 0,   1, 0,   0,   0,   0,    // <s>
                                       0, 1,   0, 0,   0,   0,   0,    // </s>
                                       0, 0,   0, .6F, .4F, 0,   0,    // the
                                       0, .3F, 0, 0,   0,   .4F, .3F,  // cat
                                       0, 0,   0, 0,   0,   0,   1,    // dog
                                       0, 1,   0, 0,   0,   0,   0,    // sleeps
                                       0, 1,   0, 0,   0,   0,   0}};  // barks
}

generate::Generator generator_for(const pm::Device& device, const pm::SearchConfig& search, int slots = 1) {
  // You write one step, from each row's latest token to the next one's logits. build_step adds the rules, the choice
  // and the bookkeeping, as states of the same graph, so that the device runs many steps without the host.
  pm::Graph graph("step");
  generate::build_step(graph, {.slots = slots, .capacity = 8, .search = search}, [&](const generate::Step& step) {
    // A transformer would also pass step.cache to nn::cached_attention here, as examples/whisper/network.cpp does.
    return pm::gather(pm::log(graph.constant(next_token_table()) + 1e-12), step.tokens);
  });
  return generate::Generator(pm::compile(graph, device));
}

void print(const std::string& title, const generate::Sequence& answer) {
  std::cout << title << ':';
  for (const int token : answer.tokens) std::cout << ' ' << words.at(token);
  std::cout << '\n';
}

}  // namespace

int main() {
  const pm::Device device = pm::Device::open("auto");

  // Greedy search takes the likeliest token at each step: 0.6 * 0.4 = 0.24.
  const pm::SearchConfig greedy = {.start_token = start, .end_token = end};
  print("greedy", generator_for(device, greedy).run({.search = greedy}));

  // Two beams keep the second best alive, and find a likelier sentence: 0.4 * 1.
  pm::SearchConfig beams = greedy;
  beams.beams = 2;
  print("beams", generator_for(device, beams).run({.search = beams}));

  // Sampling draws each token by its probability. A seed gives the same draws each time.
  pm::SearchConfig sampling = greedy;
  sampling.sampling = pm::Sampling{.temperature = 1, .top_p = 0.9};
  generate::Generator sampler = generator_for(device, sampling);
  const generate::Request seeded = {.search = sampling, .seed = 7};
  std::cout << "a seed " << (sampler.run(seeded).tokens == sampler.run(seeded).tokens ? "repeats" : "differs") << '\n';

  // With several slots, requests share each step, and each has its own settings. One that ends frees its slot for the
  // next.
  generate::Generator batch = generator_for(device, greedy, 2);
  batch.add({.search = greedy, .prefix = {the, dog}});
  batch.add({.search = greedy, .max_new_tokens = 2});
  std::array<generate::Sequence, 2> answers;
  while (!batch.empty()) {
    for (pm::Outcome<generate::Sequence>& outcome : batch.advance()) answers.at(outcome.id()) = outcome.get();
  }
  print("with a prefix", answers[0]);
  print("cut short", answers[1]);
}

// It prints:
// > greedy: <s> the cat sleeps </s>
// > beams: <s> the dog barks </s>
// > a seed repeats
// > with a prefix: <s> the dog barks </s>
// > cut short: <s> the cat
