#include <algorithm>
#include <map>
#include <sstream>

#include "core/check.h"
#include "core/platform/file.h"
#include "core/utf8.h"
#include "formats/json.h"
#include "tokenizer/data.h"

namespace pumice::tokenizer {
namespace {

constexpr std::int32_t max_token_count = 1 << 21;

/// Vocabularies spell each byte as a visible character: itself if it is one, else the next code from 256 up.
/// This maps the codes back, with -1 for those that spell no byte.
constexpr auto spelt_bytes = [] {
  std::array<int, 256 + 68> bytes{};
  bytes.fill(-1);
  for (int byte = 0, spare = 256; byte < 256; ++byte) {
    const bool visible = (byte > ' ' && byte <= '~') || (byte > 0xA0 && byte != 0xAD);
    bytes[visible ? byte : spare++] = byte;
  }
  return bytes;
}();

/// A token with any other character stands for its own UTF-8.
std::string bytes_spelt_by(std::string_view spelling) {
  std::string bytes;
  bool spelt = true;
  for_each_character(spelling, [&](const Utf8Character& character, std::string_view) {
    spelt = spelt && character.code < spelt_bytes.size() && spelt_bytes[character.code] >= 0;
    if (spelt) bytes += static_cast<char>(spelt_bytes[character.code]);
  });
  return spelt ? bytes : std::string(spelling);
}

class TokenizerReader {
 public:
  void read_tokenizer_json(const std::string& path) {
    const formats::Json file = read(path);
    const formats::Json& model = formats::member(file, "model");
    read_pipeline(file, model);
    read_vocabulary(formats::member(model, "vocab"));
    const formats::Json& unknown = formats::member(model, "unk_token");
    if (unknown.is_string()) unknown_id_ = id_of(bytes_spelt_by(text_of(unknown)));
    const formats::Json& merges = formats::member(model, "merges");
    if (!merges.is_array()) reject("'merges' must be a list");
    for (const formats::Json& merge : merges) {
      if (merge.is_array() && merge.size() == 2) {
        add_merge(text_of(merge[0]), text_of(merge[1]));
      } else {
        add_merge(text_of(merge));
      }
    }
    for (const formats::Json& token : formats::member(file, "added_tokens")) {
      const auto flag = [&](const char* name) { return formats::member(token, name) == true; };
      add_token({text_of(formats::member(token, "content")), checked_id(formats::member(token, "id")), flag("special"),
                 flag("normalized"), flag("lstrip"), flag("rstrip"), flag("single_word")});
    }
  }

  /// The older form, whose special tokens are implied by BART's tokenizer class.
  void read_vocab_and_merges(const std::string& folder) {
    read_vocabulary(read(folder + "/vocab.json"));
    source_ = folder + "/merges.txt";
    std::istringstream lines(platform::read_file(source_, formats::max_json_bytes));
    for (std::string line; std::getline(lines, line);) {
      if (line.ends_with('\r')) line.pop_back();
      if (!line.empty() && !line.starts_with("#version")) add_merge(line);
    }
    for (const std::string name : {"<s>", "<pad>", "</s>", "<unk>", "<mask>"}) {
      if (id_of(name) >= 0) add_token({.text = name, .id = id_of(name), .strip_left = name == "<mask>"});
    }
    if (!platform::is_file(folder + "/added_tokens.json")) return;
    const formats::Json added = read(folder + "/added_tokens.json");
    for (const auto& [name, id] : added.get_ref<const formats::Json::object_t&>()) add_token({name, checked_id(id)});
  }

  /// transformers lets this file overrule tokenizer.json.
  void read_tokenizer_config(const std::string& path) {
    const formats::Json config = read(path);
    const formats::Json& space = formats::member(config, "add_prefix_space");
    if (space.is_boolean()) data_.add_prefix_space = space.get<bool>();
  }

  TokenizerData finish(const std::vector<std::string>& special_tokens) {
    for (const std::string& name : special_tokens) {
      PUMICE_CHECK(!name.empty() && valid_utf8(name) == name, "Tokenizer: a special token is empty or not UTF-8");
      if (added_.contains(name)) continue;
      add_token({name, id_of(name) >= 0 ? id_of(name) : static_cast<std::int32_t>(data_.tokens.size())});
    }
    data_.special.resize(data_.tokens.size());
    for (const auto& [name, token] : added_) {
      data_.added.push_back(token);
      data_.special[token.id] = token.special;
    }
    for (int byte = 0; byte < 256; ++byte) {
      const std::int32_t id = id_of(std::string(1, static_cast<char>(byte)));
      data_.byte_ids[byte] = id >= 0 ? id : unknown_id_;
    }
    return std::move(data_);
  }

 private:
  formats::Json read(const std::string& path) {
    source_ = path;
    return formats::read_json(path);
  }

  [[noreturn]] void reject(const std::string& cause, ErrorKind kind = ErrorKind::invalid_file) const {
    fail(kind, "{}: {}", source_, valid_utf8(cause));
  }

  const std::string& text_of(const formats::Json& value) const {
    if (!value.is_string()) reject(fmt::format("a token or a merge is a JSON {}, not text", value.type_name()));
    return value.get_ref<const std::string&>();
  }

  std::int32_t checked_id(const formats::Json& id) const {
    if (!id.is_number_unsigned() || id.get<std::uint64_t>() >= max_token_count) {
      reject(fmt::format("a token's id is not a whole number below {}", max_token_count));
    }
    return id.get<std::int32_t>();
  }

  std::int32_t id_of(const std::string& bytes) const {
    const auto found = data_.ids.find(bytes);
    return found == data_.ids.end() ? -1 : found->second;
  }

  /// Refuses every setting that would make Hugging Face's tokens differ from ours.
  void read_pipeline(const formats::Json& file, const formats::Json& model) {
    const auto require = [&](bool holds, const char* key) {
      if (!holds)
        reject(fmt::format("not a plain byte-level BPE tokenizer: see its '{}'", key), ErrorKind::unsupported);
    };
    const formats::Json& splitter = formats::member(file, "pre_tokenizer");
    require(formats::member(model, "type").is_null() || formats::member(model, "type") == "BPE", "model");
    require(formats::member(file, "normalizer").is_null(), "normalizer");
    require(formats::member(splitter, "type") == "ByteLevel", "pre_tokenizer");
    for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix", "ignore_merges", "dropout"}) {
      const formats::Json& value = formats::member(model, key);
      require(value.is_null() || value == formats::Json("") || value == false || value == 0, key);
    }
    data_.add_prefix_space = formats::member(splitter, "add_prefix_space") == true;
    data_.split_words = formats::member(splitter, "use_regex") != false;
  }

  void read_vocabulary(const formats::Json& vocabulary) {
    if (!vocabulary.is_object() || vocabulary.empty()) reject("the vocabulary must map tokens to ids");
    data_.ids.reserve(vocabulary.size());
    data_.merges.reserve(vocabulary.size());
    for (const auto& [spelling, value] : vocabulary.get_ref<const formats::Json::object_t&>()) {
      const std::int32_t id = checked_id(value);
      data_.ids[set_bytes(id, bytes_spelt_by(spelling))] = id;
    }
  }

  const std::string& set_bytes(std::size_t id, std::string bytes) {
    if (id >= data_.tokens.size()) data_.tokens.resize(id + 1);
    return data_.tokens[id] = std::move(bytes);
  }

  void add_merge(std::string_view pair) {
    const std::size_t space = pair.find(' ');
    if (space == std::string_view::npos) reject(fmt::format("the merge '{}' is not a pair", pair));
    add_merge(pair.substr(0, space), pair.substr(space + 1));
  }

  void add_merge(std::string_view left_spelling, std::string_view right_spelling) {
    const std::string left = bytes_spelt_by(left_spelling);
    const std::string right = bytes_spelt_by(right_spelling);
    const std::array ids = {id_of(left), id_of(right), id_of(left + right)};
    if (std::count(ids.begin(), ids.end(), -1) > 0) {
      reject(fmt::format("the merge '{} {}' needs a token that the vocabulary lacks", left_spelling, right_spelling));
    }
    data_.merges[token_pair(ids[0], ids[1])] = {merge_count_++, ids[2]};
  }

  void add_token(const AddedToken& token) {
    if (token.text.empty()) return;
    set_bytes(token.id, token.text);
    added_[token.text] = token;
  }

  std::string source_;
  TokenizerData data_;
  std::map<std::string, AddedToken> added_;
  std::int32_t unknown_id_ = -1;
  std::int32_t merge_count_ = 0;
};

}  // namespace

TokenizerData load_tokenizer(const std::string& path, const std::vector<std::string>& special_tokens) {
  TokenizerReader reader;
  if (!platform::is_folder(path)) {
    reader.read_tokenizer_json(path);
  } else if (platform::is_file(path + "/tokenizer.json")) {
    reader.read_tokenizer_json(path + "/tokenizer.json");
  } else if (platform::is_file(path + "/vocab.json")) {
    reader.read_vocab_and_merges(path);
  } else {
    fail(ErrorKind::invalid_file, "{}: has no tokenizer.json, nor vocab.json and merges.txt", path);
  }
  if (const std::string config = path + "/tokenizer_config.json"; platform::is_file(config))
    reader.read_tokenizer_config(config);
  return reader.finish(special_tokens);
}

}  // namespace pumice::tokenizer
