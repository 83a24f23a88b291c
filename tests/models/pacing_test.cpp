// On a GPU, the search submits several steps at once and runs ahead of what it has read.

#include <algorithm>

#include "models/cases.h"
#include "support/posing_as_gpu.h"

namespace pumice::florence2 {
namespace {

class GpuPacing : public testing::Test {
 protected:
  const Device device{std::make_shared<test::CpuPosingAsGpu>()};
  const Model model{miniature, device};
  EncodedImages images{model};
};

TEST_F(GpuPacing, StepsPastAnAnswersEndChangeNothing) { expect_answers(model, sampled(golden("cases"), 7)); }

TEST_F(GpuPacing, StreamingGivesEachTokenOnce) {
  for (const Setting& record : sampled(golden("cases"), 19)) {
    std::vector<int> tokens = {model.config().search.start_token};
    Request request = request_of(record);
    request.on_token = [&](int token, const std::string&) { tokens.push_back(token); };
    expect_result(model.run(images.of(record), request), record);
    EXPECT_EQ(tokens, integers_of(record["tokens"]));
  }
}

TEST_F(GpuPacing, OneStepRunsAheadButNotPastTheLimit) {
  const EncodedImage& image = images.of(golden("cases")[0]);
  const auto steps_and_tokens = [&](int max_tokens) {
    device.start_profile();
    const Result result =
        model.run(image, {.beams = 1, .max_tokens = max_tokens, .on_token = [](int, const std::string&) {}});
    const std::vector<KernelTime> kernels = device.stop_profile().kernels;
    const auto is_search = [](const KernelTime& time) { return time.kernel.starts_with("select_tokens"); };
    return std::pair(std::count_if(kernels.begin(), kernels.end(), is_search), std::ssize(result.tokens) - 1);
  };
  const auto [steps, tokens] = steps_and_tokens(100);
  EXPECT_EQ(steps, tokens + 1);
  EXPECT_EQ(steps_and_tokens(3).first, 3);
}

}  // namespace
}  // namespace pumice::florence2
