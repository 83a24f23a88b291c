#include "models/florence2/answers.h"

#include <algorithm>
#include <cmath>

#include "models/florence2/tasks.h"

namespace pumice::florence2 {
namespace {

/// A location token, or one of the three that delimit polygons.
struct Mark {
  int token;
  int bin;  ///< -1 for a delimiter.
  float logprob;
};
using Marks = std::span<const Mark>;

/// Text, and the unbroken run of marks after it.
struct Phrase {
  std::string label;
  std::vector<Mark> marks;
};

std::vector<float> coordinates_of(Marks locations, Size size) {
  std::vector<float> values(locations.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = pixel_of_bin(locations[i].bin, i % 2 == 0 ? size.width : size.height);
  }
  return values;
}

float certainty_of(Marks locations) {
  double total = 0;
  for (const Mark& mark : locations) total += mark.logprob;
  return static_cast<float>(std::exp(total / static_cast<double>(locations.size())));
}

std::vector<Phrase> split_phrases(const generate::Sequence& answer, const Vocabulary& vocabulary,
                                  bool with_delimiters) {
  std::vector<Phrase> phrases;
  std::vector<int> words;
  for (std::size_t i = 0; i < answer.tokens.size(); ++i) {
    const int token = answer.tokens[i], bin = vocabulary.bin_of(token);
    if (vocabulary.is_framing(token)) continue;
    const bool is_delimiter =
        token == vocabulary.polygon_begin || token == vocabulary.polygon_end || token == vocabulary.separator;
    if (bin < 0 && !(with_delimiters && is_delimiter)) {
      words.push_back(token);
      continue;
    }
    if (phrases.empty() || !words.empty()) phrases.push_back({trimmed(vocabulary.tokenizer.decode(words)), {}});
    words.clear();
    phrases.back().marks.push_back({token, bin, answer.logprobs[i]});
  }
  return phrases;
}

void add_boxes(const Phrase& phrase, Size size, std::vector<LabelledBox>& boxes) {
  for (Marks rest = phrase.marks; rest.size() >= 4; rest = rest.subspan(4)) {
    const std::vector<float> c = coordinates_of(rest.first(4), size);
    boxes.push_back({phrase.label, {c[0], c[1], c[2], c[3]}, certainty_of(rest.first(4))});
  }
}

void add_quads(const Phrase& phrase, Size size, std::vector<LabelledQuad>& quads) {
  std::string label = phrase.label;
  for (Marks rest = phrase.marks; rest.size() >= 8; rest = rest.subspan(8)) {
    // The text was read from the first region alone.
    LabelledQuad quad = {std::exchange(label, {}), {}, certainty_of(rest.first(8))};
    std::copy_n(coordinates_of(rest.first(8), size).begin(), 8, quad.corners.begin());
    quads.push_back(std::move(quad));
  }
}

std::size_t index_of_token(Marks marks, int token) {
  return std::find_if(marks.begin(), marks.end(), [&](const Mark& mark) { return mark.token == token; }) -
         marks.begin();
}

/// What each <poly> and the next </poly> enclose; the whole run where there is no such pair.
std::vector<Marks> split_instances(Marks run, const Vocabulary& vocabulary) {
  std::vector<Marks> instances;
  for (Marks rest = run;;) {
    rest = rest.subspan(index_of_token(rest, vocabulary.polygon_begin));
    const std::size_t end = index_of_token(rest, vocabulary.polygon_end);
    if (end == rest.size()) break;
    instances.push_back(rest.subspan(1, end - 1));
    rest = rest.subspan(end);
  }
  if (instances.empty()) instances.push_back(run);
  return instances;
}

void add_polygons(const Phrase& phrase, Size size, const Vocabulary& vocabulary,
                  std::vector<LabelledPolygon>& polygons) {
  if (phrase.marks.size() < 4) return;
  for (const Marks instance : split_instances(phrase.marks, vocabulary)) {
    LabelledPolygon polygon = {phrase.label, {}};
    std::vector<Mark> used;
    for (std::size_t start = 0, end = 0; start < instance.size(); start = ++end) {
      while (end < instance.size() && instance[end].bin >= 0) ++end;
      const Marks ring = instance.subspan(start, (end - start) / 2 * 2);
      if (ring.empty()) continue;
      polygon.rings.push_back(coordinates_of(ring, size));
      used.insert(used.end(), ring.begin(), ring.end());
    }
    if (used.empty()) continue;
    polygon.score = certainty_of(used);
    polygons.push_back(std::move(polygon));
  }
}

ResultKind kind_of(Reading reading, const std::vector<int>& tokens, const Vocabulary& vocabulary) {
  switch (reading) {
    case Reading::text: return ResultKind::text;
    case Reading::quads: return ResultKind::quads;
    case Reading::unlabelled_polygons: return ResultKind::polygons;
    case Reading::polygons_or_boxes:
      return std::count(tokens.begin(), tokens.end(), vocabulary.polygon_begin) > 0 ? ResultKind::polygons
                                                                                    : ResultKind::boxes;
    default: return ResultKind::boxes;
  }
}

}  // namespace

Result read_answer(const generate::Sequence& answer, Task task, Size size, const Vocabulary& vocabulary,
                   const std::vector<std::string>& banned_phrases) {
  const Reading reading = reading_of(task);
  Result result;
  result.kind = kind_of(reading, answer.tokens, vocabulary);
  result.tokens = answer.tokens;
  result.truncated = answer.truncated;
  std::vector<int> content = answer.tokens;
  std::erase_if(content, [&](int token) { return vocabulary.is_framing(token); });
  result.text = trimmed(vocabulary.tokenizer.decode(content));
  if (result.kind == ResultKind::text) return result;

  for (Phrase& phrase : split_phrases(answer, vocabulary, result.kind == ResultKind::polygons)) {
    if (reading == Reading::unlabelled_boxes || reading == Reading::unlabelled_polygons) phrase.label.clear();
    const bool is_banned = std::count(banned_phrases.begin(), banned_phrases.end(), phrase.label) > 0;
    if (reading == Reading::grounded_boxes && is_banned) continue;
    if (result.kind == ResultKind::boxes) add_boxes(phrase, size, result.boxes);
    if (result.kind == ResultKind::quads) add_quads(phrase, size, result.quads);
    if (result.kind == ResultKind::polygons) add_polygons(phrase, size, vocabulary, result.polygons);
  }
  return result;
}

}  // namespace pumice::florence2
