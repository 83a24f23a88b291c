#include "fuzz_target.h"
#include "models/florence2/answers.h"

// The input is an answer's tokens, two bytes each, which every task then reads.
void pumice::fuzz::parse(std::string_view bytes) {
  static const florence2::Vocabulary vocabulary("assets/miniature");
  generate::Sequence answer;
  for (; bytes.size() >= 2; bytes.remove_prefix(2)) {
    // A model's token table may be longer than its vocabulary.
    const int code = static_cast<std::uint8_t>(bytes[0]) + 256 * static_cast<std::uint8_t>(bytes[1]);
    answer.tokens.push_back(code % (vocabulary.tokenizer.size() + 16));
    answer.logprobs.push_back(-0.5F);
  }
  for (const florence2::Task task : florence2::all_tasks()) {
    florence2::read_answer(answer, task, {640, 480}, vocabulary, {"it"});
  }
  florence2::TextStream stream;
  for (const int& token : answer.tokens) stream.next(vocabulary, token, &token == &answer.tokens.back());
}
