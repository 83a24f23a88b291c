// PEFT adapters as people have them, and as they break.

#include "models/cases.h"
#include "models/scratch_checkpoint.h"

namespace pumice::florence2 {
namespace {

void expect_adapter(const std::string& name, const std::string& checkpoint, const std::string& adapter) {
  SCOPED_TRACE(name);
  const Setting expected = Setting::read(data_folder + "lora/" + name + ".json");
  const Model model = cpu_model(checkpoint, adapter);
  expect_answers(model, expected["cases"].items());
  expect_scores(model, expected["score_cases"].items());
}

TEST(Lora, GivesPeftsAnswers) {
  for (const char* name : {"plain", "rslora", "head"}) expect_adapter(name, miniature, data_folder + "lora/" + name);
}

TEST(Lora, FitsEitherLayoutFromEither) {
  const ScratchCheckpoint microsoft(miniature), adapter(data_folder + "lora/head");
  convert_to_microsoft(microsoft);
  expect_adapter("head", microsoft.folder(), adapter.folder());

  const std::string prefix = "base_model.model.";
  NamedTensors renamed;
  for (const auto& [name, tensor] : tensors_in(adapter.path("adapter_model.safetensors"))) {
    // Without PEFT's copy of the head, its factors apply to the token table, which must not change with it.
    if (name.find("lora_") != std::string::npos)
      renamed.set(prefix + as_microsoft_calls_it(name.substr(prefix.size())), tensor);
  }
  adapter.save(renamed, "adapter_model.safetensors");
  expect_adapter("head", microsoft.folder(), adapter.folder());
  expect_adapter("head", miniature, adapter.folder());
}

TEST(Lora, AWrappedModelsNamesAreUnwrapped) {
  const std::string plain = data_folder + "lora/plain";
  const ScratchCheckpoint adapter(plain);
  adapter.save(wrapped_tensors(plain, "base_model.model.", "_orig_mod."), "adapter_model.safetensors");
  adapter.save(wrapped_tensors(adapter.folder(), "", "module._orig_mod."), "adapter_model.safetensors");
  expect_adapter("plain", miniature, adapter.folder());
}

TEST(Lora, AlphaMayDependOnTheModule) {
  const ScratchCheckpoint adapter(data_folder + "lora/plain");
  adapter.write("adapter_config.json", R"({"lora_alpha": 99, "alpha_pattern": {"q_proj": 4, "v_proj": 4, "proj": 7}})");
  expect_adapter("plain", miniature, adapter.folder());
}

TEST(Lora, AnEmbeddingsFactorsLeaveTheTiedTablesAlone) {
  const ScratchCheckpoint adapter(data_folder + "lora/plain");  // Its alpha is 4.
  const Tensor table = tensors_in(miniature).at(stored_table);
  Tensor a(DType::f32, {1, table.shape()[0]}), b(DType::f32, {table.shape()[1], 1});
  a.mutable_values<float>()[5] = 2;
  b.mutable_values<float>()[3] = 0.5;
  const std::string module = "base_model.model.model.language_model.shared";
  adapter.save({{module + ".lora_embedding_A", a}, {module + ".lora_embedding_B", b}}, "adapter_model.safetensors");

  const std::shared_ptr<const WeightSource> merged = open_weights(miniature, adapter.folder());
  std::vector<float> expected = table.to_vector<float>();
  EXPECT_EQ(merged->read("lm_head.weight").to_vector<float>(), expected);
  EXPECT_EQ(merged->read("model.language_model.decoder.embed_tokens.weight").to_vector<float>(), expected);
  expected[5 * table.shape()[1] + 3] += 4;
  EXPECT_EQ(merged->read(stored_table).to_vector<float>(), expected);
}

/// A matrix with rows of zeros added, as transformers' layout has them in its vocabulary.
Tensor with_spare_rows(const Tensor& matrix, std::int64_t spare) {
  std::vector<float> values = matrix.to_vector<float>();
  values.resize(values.size() + spare * matrix.shape()[1]);
  return {{matrix.shape()[0] + spare, matrix.shape()[1]}, values};
}

TEST(Lora, AHeadFitsACheckpointWhoseVocabularyIsNotPadded) {
  const ScratchCheckpoint microsoft(miniature), adapter(data_folder + "lora/head");
  convert_to_microsoft(microsoft);
  const Setting cases = Setting::read(data_folder + "lora/head.json")["cases"];
  const std::string head = "base_model.model.lm_head.", file = "adapter_model.safetensors";
  NamedTensors tensors = tensors_in(adapter.path(file));
  for (const char* name : {"lora_B.weight", "base_layer.weight"}) {
    tensors.set(head + name, with_spare_rows(tensors.at(head + name), 5));
  }
  adapter.save(tensors, file);
  const Model with_whole_head = cpu_model(microsoft.folder(), adapter.folder());
  for (const Setting& record : cases.items()) {
    const EncodedImage image = with_whole_head.encode(load_image(data_folder + record["image"].text("")));
    EXPECT_EQ(with_whole_head.run(image, request_of(record)).tokens, integers_of(record["tokens"]));
  }
  adapter.save(tensors_in(adapter.path(file), head + "base_layer.weight"), file);
  expect_adapter("head", microsoft.folder(), adapter.folder());
}

TEST(Lora, AProjectionSavedWholeIsTransposedForTheOtherLayout) {
  const ScratchCheckpoint microsoft(miniature), adapter(data_folder + "lora/plain");
  convert_to_microsoft(microsoft);
  const std::array<std::string, 2> folders = {miniature, microsoft.folder()};
  const std::array<std::string, 2> names = {"model.multi_modal_projector.image_projection.weight", "image_projection"};
  for (const int from : {0, 1}) {
    adapter.save({{"base_model.model." + names[from], tensors_in(folders[from]).at(names[from])}},
                 "adapter_model.safetensors");
    for (const int to : {0, 1}) {
      EXPECT_EQ(open_weights(folders[to], adapter.folder())->read(names[to]).to_vector<float>(),
                tensors_in(folders[to]).at(names[to]).to_vector<float>());
    }
  }
}

TEST(Lora, ATokenizerBesideItIsUsed) {
  const ScratchCheckpoint adapter(data_folder + "lora/plain");
  adapter.write("tokenizer.json", contents_of(miniature + "/tokenizer.json"));
  adapter.edit("tokenizer.json", R"("content":"<mask>")", R"("content":"<total>")");
  const Model model = cpu_model(miniature, adapter.folder());
  EXPECT_EQ(model.score(model.encode(Image(8, 8)), {}, {"<total>"})[0].tokens, (std::vector{0, 541, 2}));
}

TEST(Lora, AnAdapterThatCannotApplyIsRefused) {
  const ScratchCheckpoint adapter(data_folder + "lora/plain");
  const auto refused = [&](const std::string& part, ErrorKind kind = ErrorKind::invalid_file) {
    return throws_error(kind, part, [&] { open_weights(miniature, adapter.folder()); });
  };
  EXPECT_TRUE(throws_error(ErrorKind::invalid_file, "adapter", [&] { open_weights(random_model, adapter.folder()); }));
  adapter.write("adapter_config.json", R"({"alpha_pattern": {"v_proj": 30, "layers.0.self_attn.v_proj": 2}})");
  EXPECT_TRUE(refused("different alphas"));
  adapter.write("adapter_config.json", R"({"init_lora_weights": "lora_ga"})");
  EXPECT_TRUE(refused("may change the base weights"));
  adapter.write("adapter_config.json", R"({"init_lora_weights": "gaussian"})");
  const std::string module = "base_model.model.model.language_model.encoder.layers.0.fc1";
  const Tensor factor(DType::f32, {2, 128});
  adapter.save({{module + ".lora_A.weight", factor}}, "adapter_model.safetensors");
  EXPECT_TRUE(refused("without its other factor"));
  adapter.save({{module + ".lora_A.weight", factor}, {module + ".lora_B.weight", factor}}, "adapter_model.safetensors");
  EXPECT_TRUE(refused("do not fit"));
  adapter.save({{module + "9.lora_A.weight", factor}}, "adapter_model.safetensors");
  EXPECT_TRUE(refused("fc19.lora_A.weight' matches none"));
  adapter.write("adapter_config.json", R"({"use_dora": true})");
  EXPECT_TRUE(refused("use_dora"));
  adapter.remove("adapter_model.safetensors");
  adapter.write("adapter_model.bin", "PK");
  EXPECT_TRUE(refused("Convert them", ErrorKind::unsupported));
}

}  // namespace
}  // namespace pumice::florence2
