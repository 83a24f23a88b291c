// Adapters that add tokens, in each of the ways that PEFT saves them.

#include "models/cases.h"
#include "models/scratch_checkpoint.h"

namespace pumice::florence2 {
namespace {

const std::string adapter_file = "adapter_model.safetensors";
const std::string text_modules = "base_model.model.model.language_model.", head_module = "base_model.model.lm_head";
const std::string rows_suffix = ".token_adapter.trainable_tokens_delta";

/// A fixture with its tokenizer: the miniature's 1,567 tokens and three more, for tables of 1,568 rows.
class TokenAdapter : public ScratchCheckpoint {
 public:
  explicit TokenAdapter(const std::string& name = "tokens")
      : ScratchCheckpoint(data_folder + "lora/" + name),
        expected_(Setting::read(data_folder + "lora/" + name + ".json")) {
    write("tokenizer.json", contents_of(miniature + "/tokenizer.json"));
    edit("tokenizer.json", R"("added_tokens":[)", R"("added_tokens":[{"id":1567,"content":"<a>"},
        {"id":1568,"content":"<b>"},{"id":1569,"content":"<c>"},)");
  }

  /// Takes the trained rows out, and stores the table that they made under each of `keys`.
  void store_whole_tables(const std::vector<std::string>& keys) const {
    const std::string rows_key = text_modules + "shared" + rows_suffix;
    std::vector<float> table = tensors_in(miniature).at(stored_table).to_vector<float>();
    const std::vector<float> rows = tensors_in(path(adapter_file)).at(rows_key).to_vector<float>();
    table.resize(std::size_t{1567} * 128);
    table.insert(table.end(), rows.begin(), rows.end());
    NamedTensors tensors = tensors_in(path(adapter_file), rows_key);
    for (const std::string& key : keys) tensors.set(key, Tensor({1570, 128}, table));
    save(tensors, adapter_file);
  }

  void expect_scores_of(const std::string& list, const std::string& checkpoint = miniature) const {
    expect_scores(cpu_model(checkpoint, folder()), expected_[list].items());
  }
  Records cases() const { return expected_["cases"].items(); }

 private:
  Setting expected_;
};

TEST(LoraTokens, TrainedRowsGivePeftsAnswers) {
  for (const char* name : {"tokens", "token_lists"}) {
    SCOPED_TRACE(name);
    const TokenAdapter adapter(name);
    expect_answers(cpu_model(miniature, adapter.folder()), adapter.cases());
    adapter.expect_scores_of("score_cases");
    adapter.expect_scores_of("prompt_cases");
  }
}

TEST(LoraTokens, TiedTablesShareTheRowsAndOneTensor) {
  const TokenAdapter adapter;
  EXPECT_FALSE(open_weights(miniature, adapter.folder())->contains("lm_head.weight"));
  // A pickle that was converted stores the table under each of its names.
  const ScratchCheckpoint microsoft(miniature);
  NamedTensors tensors = tensors_in(miniature);
  for (const char* name : {"lm_head.weight", "model.language_model.decoder.embed_tokens.weight"}) {
    tensors.set(name, tensors_in(miniature).at(stored_table));
  }
  microsoft.save(tensors);
  convert_to_microsoft(microsoft);
  adapter.expect_scores_of("prompt_cases", microsoft.folder());
}

TEST(LoraTokens, ASavedTableReplacesThoseTiedToIt) {
  for (const std::vector<std::string>& keys :
       {std::vector{text_modules + "shared.weight", head_module + ".weight"}, {head_module + ".base_layer.weight"}}) {
    const TokenAdapter adapter;
    adapter.store_whole_tables(keys);
    adapter.expect_scores_of("prompt_cases");
  }
}

TEST(LoraTokens, TrainedCopiesScoreTheirTokensAndLeaveTheSharedTable) {
  const TokenAdapter adapter;
  adapter.edit("adapter_config.json", R"("modules_to_save": null)",
               R"("modules_to_save": ["embed_tokens", "lm_head"])");
  adapter.store_whole_tables({text_modules + "encoder.embed_tokens.weight",
                              text_modules + "decoder.embed_tokens.weight", head_module + ".weight"});
  adapter.expect_scores_of("score_cases");
  std::vector<float> shared = open_weights(miniature, adapter.folder())->read(stored_table).to_vector<float>();
  shared.resize(std::size_t{1568} * 128);
  EXPECT_EQ(shared, tensors_in(miniature).at(stored_table).to_vector<float>());
}

TEST(LoraTokens, ATokenWithoutARowGetsTheMean) {
  const TokenAdapter adapter;
  adapter.store_whole_tables({});
  adapter.expect_scores_of("untrained_cases");
}

TEST(LoraTokens, RowsThatDoNotFitAreRefused) {
  const TokenAdapter adapter;
  const auto refused_with = [&](const std::string& indices, const std::string& part) {
    adapter.write("adapter_config.json", R"({"trainable_token_indices": )" + indices + "}");
    return throws_error(ErrorKind::invalid_file, part, [&] { open_weights(miniature, adapter.folder()); });
  };
  EXPECT_TRUE(refused_with("[1, 2]", "for 2 trainable_token_indices do not fit"));
  EXPECT_TRUE(refused_with("[]", "do not fit"));
  EXPECT_TRUE(refused_with("[1, 2, 16000000]", "token 16000000"));
  EXPECT_TRUE(refused_with("null", "trainable_token_indices has no list for"));
  EXPECT_TRUE(refused_with(R"({"lm_head": [1, 2, 3]})", "has no list for model.language_model.shared"));
}

}  // namespace
}  // namespace pumice::florence2
