// Checkpoints and adapters as people have them, and as they break.

#include <cmath>

#include "models/cases.h"
#include "models/scratch_checkpoint.h"

namespace pumice::florence2 {
namespace {

const std::string stored_table = "model.language_model.shared.weight";

Model cpu_model(const std::string& folder, const std::string& lora = {}) {
  return {folder, Device::open("cpu"), {.lora = lora}};
}

void expect_miniature(const std::string& folder) {
  const Model model = cpu_model(folder);
  expect_answers(model, {golden("cases")[0], golden("cases")[11]});
  expect_scores(model, {golden("score_cases")[0]});
}

testing::AssertionResult refuses(const ScratchCheckpoint& checkpoint, const std::string& part,
                                 ErrorKind kind = ErrorKind::invalid_file) {
  return throws_error(kind, part, [&] { cpu_model(checkpoint.folder()); });
}

Result caption_demo(const Model& model, const Request& request = {}) {
  return model.run(model.encode(load_image(data_folder + "scenes/demo.png")), request);
}

TEST(Checkpoint, MicrosoftsLayoutGivesTheSameAnswers) {
  const ScratchCheckpoint checkpoint(miniature);
  convert_to_microsoft(checkpoint);
  const Config config = load_config(checkpoint.folder());
  EXPECT_EQ(config.search, load_config(miniature).search);  // The ban is in text_config alone.
  EXPECT_EQ(config.banned_phrases.size(), 72U);
  expect_miniature(checkpoint.folder());
}

TEST(Checkpoint, SettingsThatAreNowhereMeanGreedyWithoutABan) {
  const ScratchCheckpoint checkpoint(miniature);
  checkpoint.remove("generation_config.json");
  checkpoint.edit("config.json", R"("forced_eos_token_id": 2)", R"("forced_eos_token_id": null)");
  EXPECT_EQ(load_config(checkpoint.folder()).search, SearchConfig());
  const Result result = caption_demo(cpu_model(checkpoint.folder()), {.max_tokens = 3});
  const std::vector<int> whole = integers_of(golden("cases")[0]["tokens"]);
  EXPECT_EQ(result.tokens, std::vector<int>(whole.begin(), whole.begin() + 4));
  EXPECT_TRUE(result.truncated);
}

TEST(Checkpoint, TheTokenTableMayHaveAnyOfItsNames) {
  for (const char* name : {"model.language_model.encoder.embed_tokens.weight",
                           "model.language_model.decoder.embed_tokens.weight", "lm_head.weight"}) {
    const ScratchCheckpoint checkpoint(miniature);
    NamedTensors tensors = tensors_in(miniature, stored_table);
    tensors.set(name, tensors_in(miniature).at(stored_table));
    checkpoint.save(tensors);
    expect_miniature(checkpoint.folder());
  }
}

TEST(Checkpoint, ASeparateHeadIsUsed) {
  const ScratchCheckpoint checkpoint(miniature);
  NamedTensors tensors = tensors_in(miniature);
  const Shape shape = tensors.at(stored_table).shape();
  tensors.set("lm_head.weight", Tensor(DType::f16, shape));
  checkpoint.save(tensors);
  const Model model = cpu_model(checkpoint.folder());
  // A head of zeros makes every token equally likely.
  EXPECT_NEAR(model.score(model.encode(Image(8, 8)), {}, {""})[0].log_likelihood, -2 * std::log(shape[0]), 1e-4);
}

/// Like the large checkpoints, this one prefers <s> to any other token, and `then` to the rest.
void add_logit_bias(const ScratchCheckpoint& checkpoint, int then) {
  convert_to_microsoft(checkpoint);
  NamedTensors tensors = tensors_in(checkpoint.folder());
  Tensor bias(DType::f32, tensors.at("language_model.final_logits_bias").shape());
  bias.mutable_values<float>()[0] = 2000;
  bias.mutable_values<float>()[then] = 1000;
  tensors.set("language_model.final_logits_bias", bias);
  checkpoint.save(tensors);
}

TEST(Checkpoint, ARunOfBeginTokensEndsAtThreeWithTheBanOrWithout) {
  const ScratchCheckpoint checkpoint(miniature);
  add_logit_bias(checkpoint, 2);
  const Model model = cpu_model(checkpoint.folder());
  EXPECT_EQ(caption_demo(model, {.beams = 1}).tokens, (std::vector{2, 0, 0, 0, 2}));
  EXPECT_EQ(caption_demo(model, {.beams = 1, .no_repeat = 0}).tokens, (std::vector{2, 0, 0, 0, 2}));
}

TEST(Checkpoint, AnAnswerStopsAtTheEndOfThePositionTable) {
  const ScratchCheckpoint checkpoint(miniature);
  add_logit_bias(checkpoint, 50);
  const std::string name = "language_model.model.decoder.embed_positions.weight";
  NamedTensors tensors = tensors_in(checkpoint.folder());
  const Tensor table = tensors.at(name);
  tensors.set(name, Tensor::wrap({table.dtype(), {2 + 10, table.shape()[1]}}, table.data()));
  checkpoint.save(tensors);
  const Result result = caption_demo(cpu_model(checkpoint.folder()), {.beams = 1, .max_tokens = 5000, .no_repeat = 0});
  EXPECT_EQ(result.tokens, (std::vector{2, 0, 0, 0, 50, 0, 0, 0, 50, 0, 2}));
  EXPECT_TRUE(result.truncated);
}

TEST(Checkpoint, ShardsOfF32GiveTheSameAnswers) {
  const ScratchCheckpoint checkpoint(miniature);
  checkpoint.remove("model.safetensors");
  NamedTensors shards[2];
  std::string map;
  int count = 0;
  for (const auto& [name, tensor] : tensors_in(miniature)) {
    const int shard = count++ % 2;
    shards[shard].set(name, tensor.to(DType::f32));
    map += (map.empty() ? "\"" : ", \"") + name + "\": \"part" + std::to_string(shard) + ".safetensors\"";
  }
  checkpoint.save(shards[0], "part0.safetensors");
  checkpoint.save(shards[1], "part1.safetensors");
  checkpoint.write("model.safetensors.index.json", "{\"weight_map\": {" + map + "}}");
  expect_miniature(checkpoint.folder());
}

TEST(Checkpoint, Bf16IsReadExactly) {
  const ScratchCheckpoint narrow(miniature), widened(miniature);
  NamedTensors as_bf16, as_f32;
  for (const auto& [name, tensor] : tensors_in(miniature)) {
    as_bf16.set(name, tensor.to(DType::bf16));
    as_f32.set(name, tensor.to(DType::bf16).to(DType::f32));
  }
  narrow.save(as_bf16);
  widened.save(as_f32);
  const Result found = caption_demo(cpu_model(narrow.folder()), {.task = Task::detect});
  const Result expected = caption_demo(cpu_model(widened.folder()), {.task = Task::detect});
  ASSERT_EQ(found.tokens, expected.tokens);
  ASSERT_EQ(found.boxes.size(), 3U);
  EXPECT_NEAR(found.boxes[0].score, expected.boxes[0].score, 1e-4);
}

TEST(Checkpoint, SearchSettingsComeFromIt) {
  const ScratchCheckpoint checkpoint(miniature);
  for (const Setting& record : golden("setting_cases")) {
    const Setting stop = record["early_stopping"];
    checkpoint.write("generation_config.json",
                     std::string(R"({"forced_bos_token_id": 0, "eos_token_id": [2], "early_stopping": )") +
                         (stop.is_text()     ? R"("never")"
                          : stop.flag(false) ? "true"
                                             : "false") +
                         R"(, "length_penalty": )" + std::to_string(record["length_penalty"].real(1)) + "}");
    expect_answers(cpu_model(checkpoint.folder()), {record});
  }
}

TEST(Checkpoint, AMissingOrMisshapenTensorIsNamed) {
  const ScratchCheckpoint checkpoint(miniature);
  for (const std::string& name :
       {std::string("model.vision_tower.blocks.2.0.channel_block.ffn.fc1.bias"),
        std::string("model.language_model.decoder.layers.1.encoder_attn.k_proj.weight"), stored_table}) {
    NamedTensors tensors = tensors_in(miniature, name);
    checkpoint.save(tensors);
    EXPECT_TRUE(refuses(checkpoint, "no tensor '" + name + "'"));
    tensors.set(name, Tensor(DType::f16, {5, 7}));
    checkpoint.save(tensors);
    EXPECT_TRUE(refuses(checkpoint, "'" + name + "' is f16[5, 7]"));
  }
}

TEST(Checkpoint, AMissingTensorHasMicrosoftsNameInItsLayout) {
  const ScratchCheckpoint checkpoint(miniature);
  convert_to_microsoft(checkpoint);
  const std::string name = "vision_tower.blocks.1.0.spatial_block.window_attn.fn.qkv.weight";
  checkpoint.save(tensors_in(checkpoint.folder(), name));
  EXPECT_TRUE(refuses(checkpoint, name));
}

TEST(Checkpoint, WeightsThatAreNotNumbersAreAnError) {
  const ScratchCheckpoint checkpoint(miniature);
  NamedTensors tensors = tensors_in(miniature);
  tensors.set("model.language_model.decoder.layernorm_embedding.bias", Tensor({128}, std::vector<float>(128, NAN)));
  checkpoint.save(tensors);
  EXPECT_TRUE(throws_error(ErrorKind::unsupported, "NaN", [&] { caption_demo(cpu_model(checkpoint.folder())); }));
}

TEST(Checkpoint, BrokenFilesAreNamed) {
  const ScratchCheckpoint checkpoint(miniature);
  checkpoint.remove("tokenizer.json");
  EXPECT_TRUE(
      throws_error(ErrorKind::invalid_file, "tokenizer.json", [&] { cpu_model(checkpoint.folder()).preload(); }));
  checkpoint.save(tensors_in(miniature));
  std::filesystem::resize_file(checkpoint.path("model.safetensors"), 1'000'000);
  EXPECT_TRUE(refuses(checkpoint, "model.safetensors"));
  checkpoint.remove("model.safetensors");
  checkpoint.write("pytorch_model.bin", "PK");
  EXPECT_TRUE(refuses(checkpoint, "Convert them to safetensors", ErrorKind::unsupported));
  EXPECT_TRUE(throws_error(ErrorKind::invalid_file, "no/such/folder", [] { cpu_model("no/such/folder"); }));
  EXPECT_TRUE(throws_error(ErrorKind::invalid_file, "LoRA adapter", [] { cpu_model(data_folder + "lora/plain"); }));
}

TEST(Checkpoint, AWrongConfigNamesItsKey) {
  const auto refused_with = [](const std::string& from, const std::string& to, const std::string& part) {
    const ScratchCheckpoint checkpoint(miniature);
    checkpoint.edit("config.json", from, to);
    return refuses(checkpoint, part);
  };
  EXPECT_TRUE(refused_with(R"("vision_config")", R"("other")", "vision_config is missing"));
  EXPECT_TRUE(refused_with(R"("d_model": 128)", R"("d_model": "wide")", "text_config.d_model"));
  EXPECT_TRUE(refused_with(R"("d_model": 128)", R"("d_model": -1)", "text_config.d_model"));
  EXPECT_TRUE(refused_with(R"("decoder_attention_heads": 2)", R"("decoder_attention_heads": 0)", "0 text heads"));
  EXPECT_TRUE(refused_with(R"("depths": [)", R"("depths": [1, )", "vision_config.depths should have 4 entries"));
  EXPECT_TRUE(refused_with(R"("gelu")", R"("relu")", "activation_function"));
}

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

TEST(Lora, AnAdapterThatCannotApplyIsRefused) {
  const ScratchCheckpoint adapter(data_folder + "lora/plain");
  const auto refused = [&](const std::string& part, ErrorKind kind = ErrorKind::invalid_file) {
    return throws_error(kind, part, [&] { open_weights(miniature, adapter.folder()); });
  };
  EXPECT_TRUE(throws_error(ErrorKind::invalid_file, "adapter", [&] { open_weights(random_model, adapter.folder()); }));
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
