// Checkpoints as people have them, and as they break.

#include <cmath>

#include "models/cases.h"
#include "models/scratch_checkpoint.h"

namespace pumice::florence2 {
namespace {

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

TEST(Checkpoint, AWrappedModelsNamesAreUnwrapped) {
  const ScratchCheckpoint checkpoint(miniature);
  checkpoint.save(wrapped_tensors(miniature, "", "_orig_mod."));
  expect_miniature(checkpoint.folder());
  checkpoint.save(tensors_in(miniature));
  convert_to_microsoft(checkpoint);
  checkpoint.save(wrapped_tensors(checkpoint.folder(), "vision_tower.", "_orig_mod."));
  checkpoint.save(wrapped_tensors(checkpoint.folder(), "", "module."));
  expect_miniature(checkpoint.folder());
  checkpoint.save(
      {{"module.image_projection", Tensor(DType::f32, {1})}, {"image_projection", Tensor(DType::f32, {1})}});
  EXPECT_TRUE(refuses(checkpoint, "'image_projection' and 'module.image_projection' are the same weight"));
}

TEST(Checkpoint, TheTokenizerMayComeFromElsewhere) {
  const ScratchCheckpoint checkpoint(miniature);
  checkpoint.remove("tokenizer.json");
  EXPECT_TRUE(refuses(checkpoint, "--tokenizer"));
  for (const std::string& tokenizer : {miniature, miniature + "/tokenizer.json"}) {
    expect_answers(Model(checkpoint.folder(), Device::open("cpu"), {.tokenizer = tokenizer}), {golden("cases")[0]});
  }
  EXPECT_TRUE(throws_error(ErrorKind::invalid_file, random_model + ": has no tokenizer.json",
                           [] { Model(miniature, Device::open("cpu"), {.tokenizer = random_model}); }));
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
  EXPECT_TRUE(refuses(checkpoint, "tokenizer.json"));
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

}  // namespace
}  // namespace pumice::florence2
