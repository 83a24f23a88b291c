// <pumice/generate.h> on decoders that are small enough to follow by hand.

#include <pumice/generate.h>

#include <cmath>
#include <map>
#include <numeric>

#include "support/devices.h"
#include "support/errors.h"
#include "support/posing_as_gpu.h"
#include "support/tensors.h"

namespace pumice::generate {
namespace {

constexpr int vocabulary = 8;
using Tokens = std::vector<int>;

/// Each request brings its own "table", whose row t is the logits after token t.
Generator bigram_generator(const Device& device, const StepOptions& options, DType dtype = DType::f32) {
  Graph graph("bigram");
  build_step(graph, options, [&](const Step& step) {
    const Value table = graph.input("table", dtype, {options.slots, vocabulary, vocabulary});
    const Value slot = iota(graph, DType::i32, step.tokens.dim(0)) / options.search.beams;
    return gather(reshape(table, {-1, vocabulary}), slot * vocabulary + step.tokens);
  });
  return Generator(compile(graph, device));
}

Request with_table(Request request, const Device& device, const Tensor& table) {
  request.inputs = {{"table", DeviceTensor(device, table.reshaped({1, vocabulary, vocabulary}))}};
  return request;
}

/// After t, the likeliest token is t + 1, then t + 2, and so on round.
Tensor counting_table() {
  std::vector<float> logits;
  for (int last = 0; last < vocabulary; ++last) {
    for (int next = 0; next < vocabulary; ++next) logits.push_back(-static_cast<float>((next - last + 7) % vocabulary));
  }
  return {{vocabulary, vocabulary}, logits};
}

class Counting : public testing::Test {
 protected:
  Request counting(Request request) const { return with_table(std::move(request), device, counting_table()); }
  Tokens tokens_of(const Request& request) { return generator.run(counting(request)).tokens; }

  const Device device = Device::open("cpu");
  Generator generator = bigram_generator(device, {2, 12, {.beams = 2, .bad_words = {{0, 0, 0}}}});
};

TEST_F(Counting, StopsAtTheEndTokenOrTheLimit) {
  const Sequence whole = generator.run(counting({.search = {.end_token = 5}}));
  EXPECT_EQ(whole.tokens, (Tokens{2, 3, 4, 5}));
  EXPECT_FALSE(whole.truncated);
  EXPECT_NEAR(whole.logprobs[3], -std::log((1 - std::exp(-8)) / (1 - std::exp(-1))), 1e-6);
  const Sequence cut = generator.run(counting({.max_new_tokens = 2}));
  EXPECT_EQ(cut.tokens, (Tokens{2, 3, 4}));
  EXPECT_TRUE(cut.truncated);
  EXPECT_EQ(tokens_of({.search = {.end_token = -1}}).size(), 13U);
}

TEST_F(Counting, APrefixIsNotNewAndEndsNothing) {
  EXPECT_EQ(tokens_of({.prefix = {2, 6}, .max_new_tokens = 2}), (Tokens{2, 2, 6, 7, 0}));
  EXPECT_EQ(tokens_of({.search = {.beams = 2, .min_new_tokens = 1}, .prefix = {2, 1}, .max_new_tokens = 1}),
            (Tokens{2, 2, 1, 3}));
  EXPECT_EQ(tokens_of({.search = {.min_length = 3}, .prefix = {2, 1}}), (Tokens{2, 2, 1, 2}));
}

TEST_F(Counting, BeginSuppressionFollowsWhatIsForced) {
  const SearchConfig search = {.end_token = 7, .begin_suppress_tokens = {3, 6}};
  EXPECT_EQ(tokens_of({search}), (Tokens{2, 4, 5, 6, 7}));
  EXPECT_EQ(tokens_of({search, {3, 5}}), (Tokens{2, 3, 5, 7}));
  EXPECT_EQ(tokens_of({{.end_token = 7, .forced_first_token = 5, .begin_suppress_tokens = {6}}}), (Tokens{2, 5, 7}));
}

TEST_F(Counting, BansEndWithTheirRequest) {
  EXPECT_EQ(tokens_of({{.suppress_tokens = {4}, .bad_words = {{3, 5, 6}, {0}, {2}}}}), (Tokens{2, 3, 5, 7, 1, 2}));
  EXPECT_EQ(tokens_of({}), (Tokens{2, 3, 4, 5, 6, 7, 0, 1, 2}));
}

TEST_F(Counting, AFailureIsItsRequestsAlone) {
  Tensor broken = counting_table();
  broken.mutable_values<float>()[3 * vocabulary] = NAN;
  const Request all_banned = counting({{.suppress_tokens = {0, 1, 2, 3, 4, 5, 6, 7}}});
  const Request reentrant = counting({.on_token = [&](int, bool) { generator.clear(); }});
  for (const auto& [request, message] : {std::pair{with_table({}, device, broken), "step 2 are not finite"},
                                         {all_banned, "ban every token"},
                                         {reentrant, "must not use the generator"}}) {
    const std::int64_t id = generator.add(request);
    generator.add(counting({.search = {.end_token = 6}}));
    std::vector<Outcome<Sequence>> outcomes;
    while (!generator.empty()) std::ranges::move(generator.advance(), std::back_inserter(outcomes));
    ASSERT_EQ(outcomes.size(), 2U);
    EXPECT_EQ(outcomes[0].id(), id);
    PUMICE_EXPECT_ERROR(outcomes[0].get(), message);
    EXPECT_EQ(outcomes[1].get().tokens, (Tokens{2, 3, 4, 5, 6}));
  }
}

TEST_F(Counting, LogitsThatAreNotFiniteInF16AreAnOverflow) {
  Tensor table = counting_table();
  table.mutable_values<float>()[3 * vocabulary] = 70000;
  EXPECT_THROW(bigram_generator(device, {1, 4}, DType::f16).run(with_table({}, device, table.to(DType::f16))),
               OverflowError);
}

TEST_F(Counting, WrongRequestsAreNamedAndTakeNoSlot) {
  const auto add = [&](const Request& request) { generator.add(counting(request)); };
  PUMICE_EXPECT_ERROR(add({{.beams = 3}}), "3 beams", "StepOptions::search had 2");
  PUMICE_EXPECT_ERROR(add({{.sampling = Sampling()}}), "samples", "StepOptions::search");
  PUMICE_EXPECT_ERROR(add({{.beams = 2, .sampling = Sampling()}}), "sampling takes one beam");
  PUMICE_EXPECT_ERROR(add({{.sampling = Sampling{.top_p = NAN}}}), "top_p");
  PUMICE_EXPECT_ERROR(add({{.bad_words = {{1, 2, 3, 4}}}}), "longer bad words");
  PUMICE_EXPECT_ERROR(add({{.suppress_tokens = {8}}}), "suppress_tokens has token 8");
  PUMICE_EXPECT_ERROR(add({{.repetition_penalty = 0}}), "repetition_penalty");
  PUMICE_EXPECT_ERROR(add({.prefix = {1, 1}, .max_new_tokens = 11}), "capacity of 12");
  PUMICE_EXPECT_ERROR(add({.prefix = Tokens(12, 1)}), "capacity of 12");
  const DeviceTensor table = counting({}).inputs[0].source;
  PUMICE_EXPECT_ERROR(generator.add({.inputs = {{"table", table, 1}}}), "has no index 1");
  PUMICE_EXPECT_ERROR(generator.add({.inputs = {{"table", table.as({DType::f32, {1, 8}})}}}), "f32[1, 8]");
  EXPECT_TRUE(generator.empty());
  add({});
  PUMICE_EXPECT_ERROR(generator.add({}), "lacks input 'table'");
  add({});
  PUMICE_EXPECT_ERROR(add({}), "all 2 slots are taken");

  Graph graph("plain");
  PUMICE_EXPECT_ERROR(build_step(Graph(), {1, 4}, [](const Step& step) { return step.tokens; }), "[1, vocabulary]");
  graph.output("y", -graph.input("x", DType::f32, {1}));
  PUMICE_EXPECT_ERROR(Generator(compile(graph, device)), "'plain' was not made by build_step");
}

/// Requests of every kind and many lengths go through three slots, and one in seven is cancelled on the way.
void expect_answers_as_alone(const Device& device) {
  const StepOptions options = {3, 50, {.beams = 3, .bad_words = {{0, 0}}, .sampling = Sampling()}};
  Generator generator = bigram_generator(device, options);
  std::vector<Request> requests;
  std::map<std::int64_t, Tokens> streamed, answers;
  for (int i = 0; i < 20; ++i) {
    Request request = {{.beams = 1 + i % 3, .no_repeat = i % 2 * 4, .min_new_tokens = i * 7 % 40}, Tokens(i % 4, 2)};
    if (i % 6 == 0) request.search.sampling = Sampling{.top_k = 5};
    if (i % 5 == 0) request.search.bad_words = {{i % vocabulary, 1}, {3}};
    if (i % 8 == 5) request.on_token = [&, i](int token, bool) { streamed[i].push_back(token); };
    request.seed = i;
    requests.push_back(with_table(request, device, test::random_tensor({DType::f32, {vocabulary, vocabulary}}, i)));
  }
  for (std::int64_t added = 0; added < std::ssize(requests) || !generator.empty();) {
    if (added < std::ssize(requests) && generator.free_slots() > 0) added = generator.add(requests[added]) + 1;
    for (Outcome<Sequence>& outcome : generator.advance()) answers[outcome.id()] = outcome.get().tokens;
    if (added % 2 == 0) generator.submit();
    if (added % 7 == 3) generator.cancel(added - 1);
  }
  EXPECT_EQ(answers.size(), 17U);
  EXPECT_EQ(streamed.size(), 2U);
  for (const auto& [id, tokens] : streamed) EXPECT_EQ(tokens, Tokens(answers[id].begin() + 1, answers[id].end()));

  const Device cpu = Device::open("cpu");
  for (const auto& [id, tokens] : answers) {
    const Request alone = with_table(requests[id], cpu, requests[id].inputs[0].source.read());
    EXPECT_EQ(bigram_generator(cpu, {1, 50, alone.search}).run(alone).tokens, tokens) << "request " << id;
  }
}

TEST(GeneratorPacing, EachRequestGetsItsAnswerAlone) {
  expect_answers_as_alone(Device(std::make_shared<test::CpuPosingAsGpu>()));
}

class GeneratorOnDevice : public test::DeviceTest {};

std::vector<test::DeviceUnderTest> fast_devices() {
  std::vector<test::DeviceUnderTest> devices = test::one_tier_of_each_device();
  std::erase_if(devices, [](const test::DeviceUnderTest& device) { return device.id == "reference"; });
  return devices;
}
PUMICE_TEST_ON_DEVICES(GeneratorOnDevice, fast_devices());

TEST_P(GeneratorOnDevice, EachRequestGetsItsAnswerAlone) { expect_answers_as_alone(device()); }

TEST_P(GeneratorOnDevice, SampledTokensFollowTheSoftmaxAndASeedRepeats) {
  const std::vector<double> odds = {8, 1, 16, 3, 2, 6, 12, 4};
  Tensor table(DType::f32, {vocabulary, vocabulary});
  for (int i = 0; i < table.elements(); ++i)
    table.mutable_values<float>()[i] = std::log(static_cast<float>(odds[i % 8]));
  const int draws = GetParam().is_software_vulkan ? 400 : 4000;
  Generator generator = bigram_generator(device(), {1, draws, {.sampling = Sampling()}});
  const auto draw = [&](const Sampling& sampling, std::optional<std::uint64_t> seed, int count) {
    const Request request = {{.end_token = -1, .sampling = sampling}, {}, count, seed};
    return generator.run(with_table(request, device(), table)).tokens;
  };

  // Top-p counts within the top k: 16 + 12 + 8 of 46 reach 0.7, where of all 52 they would not.
  const std::vector<std::pair<Sampling, std::vector<double>>> cases = {
      {{}, odds},
      {{.temperature = 0.5, .top_k = 4}, {64, 0, 256, 0, 0, 36, 144, 0}},
      {{.top_p = 0.7}, {8, 0, 16, 0, 0, 6, 12, 0}},
      {{.top_k = 5, .top_p = 0.7}, {8, 0, 16, 0, 0, 0, 12, 0}}};
  for (std::uint64_t seed = 0; const auto& [sampling, weights] : cases) {
    const Tokens tokens = draw(sampling, seed++, draws);
    double chi_square = 0;
    for (int token = 0; token < vocabulary; ++token) {
      const double expected = draws * weights[token] / std::accumulate(weights.begin(), weights.end(), 0.0);
      const auto found = static_cast<double>(std::count(tokens.begin() + 1, tokens.end(), token));
      chi_square += found == expected ? 0 : (found - expected) * (found - expected) / expected;
    }
    EXPECT_LT(chi_square, 24.3) << "the 99.9th percentile, with 7 degrees of freedom";
  }

  const Tokens first = draw({}, 1, 40);
  EXPECT_EQ(draw({}, 1, 40), first);
  EXPECT_NE(draw({}, 1 + (std::uint64_t{1} << 32), 40), first);
  EXPECT_NE(draw({}, std::nullopt, 40), draw({}, std::nullopt, 40));
  EXPECT_EQ(draw({.temperature = 0}, 1, 3), (Tokens{2, 2, 2, 2}));
}

}  // namespace
}  // namespace pumice::generate
