// Published weights against transformers. scripts/check-published runs this; it needs the hub, so CI does not.
//
//   published_check download NAME                        prints the checkpoint's folder
//   published_check florence2 DEVICE FOLDER CASES.json
//   published_check bart DEVICE
//   published_check bart_int8 DEVICE
//
// The CPU runs every case, and any other device the first.

#include <algorithm>
#include <iostream>

#include "models/cases.h"
#include "models/florence2/scheduler.h"
#include "models/florence2/vocabulary.h"
#include "models/scratch_checkpoint.h"
#include "support/tensors.h"

namespace pumice::florence2 {
namespace {

std::vector<std::string> arguments;

Records published_cases(const std::string& path) {
  Records records = Setting::read(path)["cases"].items();
  if (arguments.at(1) != "cpu") records.resize(1);
  return records;
}

TEST(Published, florence2) {
  const std::filesystem::path cases = arguments.at(3);
  const Model model(arguments.at(2), Device::open(arguments.at(1)), {.precision = Precision::f32});
  expect_answers(model, published_cases(cases), cases.parent_path() / "");
}

/// A BART's tensors are Florence-2's under "language_model.", in Microsoft's layout.
std::shared_ptr<const WeightSource> bart_as_text_half(const std::string& folder) {
  NamedTensors tensors;
  for (const auto& [name, tensor] : tensors_in(folder)) tensors.set("language_model." + name, tensor);
  return weights_from(tensors);
}

Config bart_config(const std::string& folder) {
  const ScratchCheckpoint scratch(folder + "/generation_config.json");
  scratch.write("config.json", R"({"vision_config": {}, "text_config": )" + contents_of(folder + "/config.json") + "}");
  Config config = load_config(scratch.folder());
  config.stages.clear();
  return config;
}

std::string download_bart() {
  return hub::download("facebook/bart-large-cnn",
                       {.required = {"config.json", "generation_config.json", "tokenizer.json"}, .weights = true});
}

TEST(Published, bart) {
  const std::string folder = download_bart();
  const Vocabulary vocabulary(folder);
  Engine engine(bart_config(folder), bart_as_text_half(folder), Device::open(arguments.at(1)),
                {.precision = Precision::f32});
  for (const Setting& record : published_cases(data_folder + "bart-large-cnn.json")) {
    const Prompt prompt = {{}, vocabulary.encode_framed(record["article"].text(""))};
    ASSERT_EQ(prompt.tokens, integers_of(record["input_ids"]));
    generate::Request request = {.search = engine.config().search, .max_new_tokens = record["max_tokens"].count(0)};
    request.search.beams = record["beams"].count(0);
    std::vector<int> tokens = answer_all(engine, {{prompt, request}})[0].tokens;
    EXPECT_EQ(tokens, integers_of(record["tokens"]));
    std::erase_if(tokens, [&](int token) { return vocabulary.is_framing(token); });
    const std::string summary = trimmed(vocabulary.tokenizer.decode(tokens));
    EXPECT_EQ(summary, record["text"].text(""));
    std::cout << "beams " << request.search.beams << ": " << summary << "\n";
  }
}

// Not a pass for transformers' tokens: it prints what int8 costs on published weights.
TEST(Published, bart_int8) {
  const std::string folder = download_bart();
  const Device device = Device::open(arguments.at(1));
  Engine engine(bart_config(folder), bart_as_text_half(folder), device, {.precision = Precision::int8});
  Engine exact(bart_config(folder), bart_as_text_half(folder), device, {.precision = Precision::f32});
  for (const Setting& record : published_cases(data_folder + "bart-large-cnn.json")) {
    const Prompt prompt = {{}, integers_of(record["input_ids"])};
    const std::vector<int> tokens = integers_of(record["tokens"]);
    const Tensor found = engine.forced_logits(prompt, tokens), expected = exact.forced_logits(prompt, tokens);
    const auto best = [&](const Tensor& logits, std::size_t step) {
      const auto row = logits.values<float>().subspan(step * logits.shape()[1], logits.shape()[1]);
      return std::ranges::max_element(row) - row.begin();
    };
    std::size_t same = 0;
    for (std::size_t step = 0; step < tokens.size(); ++step) same += best(found, step) == best(expected, step) ? 1 : 0;
    std::cout << "int8 has f32's best token at " << same << " of " << tokens.size() << " steps, logits error "
              << test::relative_error(found, expected) << "\n";
    EXPECT_GE(10 * same, 9 * tokens.size());
  }
}

int print_download(const std::string& name) {
  try {
    std::cout << download(name) << "\n";
    return 0;
  } catch (const Error& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}

}  // namespace
}  // namespace pumice::florence2

int main(int argc, char** argv) {
  using pumice::florence2::arguments;
  testing::InitGoogleTest(&argc, argv);
  arguments.assign(argv + 1, argv + argc);
  const std::string mode = arguments.size() >= 2 ? arguments[0] : "";
  if (mode == "download") return pumice::florence2::print_download(arguments[1]);
  if (mode != "florence2" && mode != "bart" && mode != "bart_int8") {
    std::cerr << "Run scripts/check-published instead.\n";
    return 2;
  }
  GTEST_FLAG_SET(filter, "Published." + mode);
  return RUN_ALL_TESTS();
}
