#include <pumice/tokenizer.h>

#include "formats/json.h"
#include "support/errors.h"
#include "support/scratch.h"

namespace pumice::test {
namespace {

using TokenIds = std::vector<std::int32_t>;
const std::string tokenizer_fixtures = "tests/data/tokenizer/";

struct TokenizerCase {
  std::string name;
  std::string path;
  std::string expected;
};

std::ostream& operator<<(std::ostream& out, const TokenizerCase& tokenizer) { return out << tokenizer.name; }

/// Florence-2's own tokenizer.json is too large to keep here, so scripts/setup --tests downloads it.
std::string published_tokenizer() {
  const char* const path = std::getenv("FLORENCE2_TOKENIZER");
  return path != nullptr ? path : "build/published/tokenizer.json";
}

std::vector<TokenizerCase> tokenizer_cases() {
  return {{"json", tokenizer_fixtures, "cases.json"},
          {"vocab_and_merges", tokenizer_fixtures + "separate", "cases.json"},
          {"varied_options", tokenizer_fixtures + "varied.json", "varied_cases.json"},
          {"published", published_tokenizer(), "florence2_cases.json"}};
}

class TokenizerCorpus : public testing::TestWithParam<TokenizerCase> {};
INSTANTIATE_TEST_SUITE_P(, TokenizerCorpus, testing::ValuesIn(tokenizer_cases()), testing::PrintToStringParamName());

TEST_P(TokenizerCorpus, AgreesWithHuggingFace) {
  if (GetParam().name == "published" && !std::filesystem::exists(GetParam().path)) {
    GTEST_SKIP() << "no published tokenizer at " << GetParam().path << "; scripts/setup --tests downloads it";
  }
  const Tokenizer tokenizer(GetParam().path, florence2::special_tokens());
  const formats::Json expected = formats::read_json(tokenizer_fixtures + GetParam().expected);
  EXPECT_EQ(tokenizer.size(), expected["size"].get<int>());
  ASSERT_EQ(expected["encoded"].size() + expected["decoded"].size(), 400U);
  for (const formats::Json& pair : expected["encoded"]) {
    EXPECT_EQ(tokenizer.encode(pair[0].get<std::string>()), pair[1].get<TokenIds>()) << pair[0].dump();
  }
  for (const formats::Json& pair : expected["decoded"]) {
    EXPECT_EQ(tokenizer.decode(pair[1].get<TokenIds>()), pair[0].get<std::string>()) << pair[1].dump();
  }
}

TEST(Tokenizers, LookTokensUpBothWays) {
  const Tokenizer tokenizer(tokenizer_fixtures, {"</s>", "<new>", "<new>"});
  EXPECT_EQ(tokenizer.size(), 701);
  EXPECT_EQ(tokenizer.find("</s>"), 2);
  EXPECT_EQ(tokenizer.find("<new>"), 700);
  EXPECT_EQ(tokenizer.find("<new"), std::nullopt);
  EXPECT_EQ(tokenizer.bytes(tokenizer.find(" ").value_or(-1)), " ");
  EXPECT_TRUE(tokenizer.is_special(700));
  EXPECT_FALSE(tokenizer.is_special(699) || tokenizer.is_special(701) || tokenizer.is_special(-1));
  EXPECT_EQ(tokenizer.decode(TokenIds{-1, 700, 701}), "<new>");
}

TEST(Tokenizers, TakeVeryLongWords) {
  const Tokenizer tokenizer(tokenizer_fixtures);
  const std::string text = std::string(100000, 'a') + std::string(100000, ' ') + "x";
  EXPECT_EQ(tokenizer.decode(tokenizer.encode(text)), text);
}

TEST(Tokenizers, RejectBadInput) {
  const Scratch scratch;
  const std::string whole = contents_of(tokenizer_fixtures + "tokenizer.json");
  const auto load_edited = [&](const std::string& from, const std::string& to) {
    return Tokenizer(scratch.write("tokenizer.json", std::string(whole).replace(whole.find(from), from.size(), to)));
  };
  PUMICE_EXPECT_ERROR(Tokenizer(scratch.folder()), "no tokenizer.json");
  PUMICE_EXPECT_ERROR(Tokenizer(scratch.write("cut.json", whole.substr(0, 999))), "cut.json", "not valid JSON");
  PUMICE_EXPECT_ERROR(load_edited(R"("BPE")", R"("WordPiece")"), "tokenizer.json", "byte-level BPE", "'model'");
  PUMICE_EXPECT_ERROR(load_edited(R"("normalizer":null)", R"("normalizer":{"type":"NFC"})"), "'normalizer'");
  PUMICE_EXPECT_ERROR(load_edited(R"("id":0)", R"("id":4000000000)"), "id is not a whole number below");
  PUMICE_EXPECT_ERROR(load_edited(R"("merges":[)", R"("merges":["no such",)"), "the merge 'no such'");
  PUMICE_EXPECT_ERROR(load_edited(R"("merges":[)", R"("merges":[7,)"), "not text");
  PUMICE_EXPECT_ERROR(Tokenizer(tokenizer_fixtures).encode("caf\xE9"), "not UTF-8");
}

}  // namespace
}  // namespace pumice::test
