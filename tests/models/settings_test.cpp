// A setting that changes the answer is applied, or named in a notice or an error.

#include <fmt/core.h>

#include "models/cases.h"
#include "models/scratch_checkpoint.h"

namespace pumice::florence2 {
namespace {

testing::AssertionResult names_only(const std::vector<std::string>& notices, const std::string& part) {
  if (notices.size() == 1 && notices[0].find(part + " is not applied") != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "not one notice of " << part << ": " << testing::PrintToString(notices);
}

TEST(Settings, InMicrosoftsLayoutTextConfigWins) {
  const ScratchCheckpoint checkpoint(miniature);
  convert_to_microsoft(checkpoint);
  // A fine-tune's stale ids, and large's own early_stopping. Only the beams are a gap.
  checkpoint.write("generation_config.json", R"({"bos_token_id": 2, "eos_token_id": 1, "pad_token_id": 0,
      "early_stopping": false, "num_beams": 3})");
  const SearchConfig search = load_config(miniature).search;
  EXPECT_EQ(load_config(checkpoint.folder()).search, search);
  expect_answers(cpu_model(checkpoint.folder()), {golden("cases")[0], golden("cases")[11]});

  // A config that was saved again may leave out what has its class's default.
  checkpoint.edit("config.json", R"("eos_token_id": 2,)", "");
  checkpoint.edit("config.json", R"("bos_token_id": 0,)", "");
  checkpoint.edit("config.json", R"("dim_embed")", R"("embed_dim")");
  EXPECT_EQ(load_config(checkpoint.folder()).search, search);
}

TEST(Settings, InTransformersLayoutTheFileWins) {
  const ScratchCheckpoint checkpoint(miniature);
  checkpoint.edit("config.json", R"("embed_dim")", R"("dim_embed")");
  checkpoint.edit("config.json", R"("d_model")", R"("num_beams": 5, "d_model")");
  EXPECT_EQ(load_config(checkpoint.folder()).search.beams, 3);
}

TEST(Settings, ThoseThatAreAppliedGiveTransformersScores) {
  const Records records = Setting::read(data_folder + "settings.json")["score_cases"].items();
  ASSERT_EQ(records.size(), 3U);
  for (const Setting& record : records) {
    SCOPED_TRACE(record["to"].text(""));
    const ScratchCheckpoint checkpoint(miniature);
    checkpoint.edit(record["file"].text(""), record["from"].text(""), record["to"].text(""));
    const Model model = cpu_model(checkpoint.folder());
    EXPECT_TRUE(model.config().notices.empty());
    expect_scores(model, {record});
  }
}

TEST(Settings, BansAndPenaltiesGiveTransformersTokens) {
  std::map<std::string, Records> by_settings;
  for (const Setting& record : Setting::read(data_folder + "settings.json")["search_cases"].items()) {
    by_settings[record["settings"].text("")].push_back(record);
  }
  ASSERT_EQ(by_settings.size(), 6U);
  for (const auto& [settings, records] : by_settings) {
    SCOPED_TRACE(settings);
    const ScratchCheckpoint checkpoint(miniature);
    checkpoint.edit("generation_config.json", R"("num_beams")", settings + R"(, "num_beams")");
    const Model model = cpu_model(checkpoint.folder());
    EXPECT_TRUE(model.config().notices.empty());
    expect_answers(model, records);
  }
}

TEST(Settings, AForcedStartGivesTransformersTokens) {
  expect_answers(cpu_model(miniature), Setting::read(data_folder + "settings.json")["start_cases"].items());
}

TEST(Settings, ASearchSettingThatIsNotAppliedIsNamed) {
  const ScratchCheckpoint checkpoint(miniature);
  for (const auto& [key, value] :
       std::map<std::string, std::string>{{"max_new_tokens", "50"}, {"sequence_bias", "[[[7], -1.0]]"}}) {
    checkpoint.write("generation_config.json", fmt::format(R"({{"{}": {}}})", key, value));
    EXPECT_TRUE(names_only(load_config(checkpoint.folder()).notices, "generation_config.json: " + key));
  }
  // transformers 4 spells out its defaults.
  checkpoint.write("generation_config.json", R"({"repetition_penalty": 1.0, "do_sample": false, "top_k": 50,
      "max_length": 20, "suppress_tokens": [], "bad_words_ids": null, "num_beam_groups": 1, "diversity_penalty": 0.0})");
  checkpoint.edit("config.json", R"("d_model")", R"("guidance_scale": 3, "d_model")");
  EXPECT_TRUE(names_only(load_config(checkpoint.folder()).notices, "config.json: text_config.guidance_scale"));
}

TEST(Settings, AResizeThatIsNotAppliedIsNamed) {
  const ScratchCheckpoint checkpoint(miniature);
  checkpoint.remove("processor_config.json");
  const auto notices_with = [&](const std::string& members) {
    checkpoint.write("preprocessor_config.json", "{" + members + "}");
    return load_config(checkpoint.folder()).notices;
  };
  EXPECT_TRUE(names_only(notices_with(R"("resample": 2)"), "preprocessor_config.json: resample"));
  EXPECT_TRUE(names_only(notices_with(R"("do_resize": false)"), "do_resize"));
  EXPECT_TRUE(names_only(notices_with(R"("size": {"shortest_edge": 768})"), ": size"));
  EXPECT_TRUE(names_only(notices_with(R"("do_center_crop": true, "crop_size": 640)"), "do_center_crop"));
  EXPECT_TRUE(names_only(notices_with(R"("do_pad": true, "pad_size": {"height": 800, "width": 800})"), "do_pad"));
  EXPECT_TRUE(notices_with(R"("do_center_crop": true, "crop_size": {"height": 768, "width": 768})").empty());
  EXPECT_TRUE(throws_error(ErrorKind::invalid_file, "rescale_factor", [&] { notices_with(R"("rescale_factor": 0)"); }));
}

TEST(Settings, OtherImageTokensAreNamed) {
  const ScratchCheckpoint checkpoint(miniature);
  checkpoint.edit("config.json", R"("depths")",
                  R"("image_feature_source": ["spatial_avg_pool", "temporal_avg_pool"], "depths")");
  EXPECT_TRUE(load_config(checkpoint.folder()).notices.empty());
  checkpoint.edit("config.json", R"("spatial_avg_pool", )", "");
  EXPECT_TRUE(names_only(load_config(checkpoint.folder()).notices, "vision_config.image_feature_source"));
  convert_to_microsoft(checkpoint);
  EXPECT_TRUE(throws_error(ErrorKind::invalid_file, "image_feature_source", [&] { load_config(checkpoint.folder()); }));
}

TEST(Settings, AnAdaptersAreRefusedOrNamed) {
  const ScratchCheckpoint adapter(data_folder + "lora/plain");
  EXPECT_TRUE(cpu_model(miniature, adapter.folder()).config().notices.empty());
  adapter.edit("adapter_config.json", R"("use_dora")", R"("use_next_year": true, "use_later": false, "use_dora")");
  EXPECT_TRUE(
      names_only(cpu_model(miniature, adapter.folder()).config().notices, "adapter_config.json: use_next_year"));
  for (const std::string key : {"layer_replication", "alora_invocation_tokens"}) {
    adapter.write("adapter_config.json", "{\"" + key + "\": [[0, 2], [1, 2]]}");
    EXPECT_TRUE(throws_error(ErrorKind::invalid_file, key, [&] { cpu_model(miniature, adapter.folder()); }));
  }
}

}  // namespace
}  // namespace pumice::florence2
