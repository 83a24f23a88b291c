#include "hub/settings.h"

#include <algorithm>
#include <cctype>
#include <sstream>

#include "core/check.h"
#include "core/platform/file.h"
#include "core/platform/system.h"
#include "core/utf8.h"
#include "formats/safetensors_file.h"

namespace pumice::hub {
namespace {

std::string folder_from_environment(std::initializer_list<const char*> names, const std::string& fallback) {
  const std::string path = platform::environment(names);
  if (path == "~" || path.starts_with("~/")) return platform::home_folder() + path.substr(1);
  return path.empty() ? fallback : path;
}

bool environment_flag(const char* name) {
  const std::string value = lower_case(platform::environment({name}));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

std::string stored_token(const std::string& hub_home) {
  if (environment_flag("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return {};
  const std::string token = platform::environment({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  return token.empty() ? first_word_in(folder_from_environment({"HF_TOKEN_PATH"}, hub_home + "/token")) : token;
}

bool is_repository_name(const std::string& name) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.' || c == '/';
  };
  return std::all_of(name.begin(), name.end(), allowed);
}

}  // namespace

Options with_environment(Options options) {
  const std::string user_cache = folder_from_environment({"XDG_CACHE_HOME"}, platform::home_folder() + "/.cache");
  const std::string hub_home = folder_from_environment({"HF_HOME"}, user_cache + "/huggingface");
  if (options.cache_folder.empty()) {
    options.cache_folder = folder_from_environment({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, hub_home + "/hub");
  }
  if (options.endpoint.empty()) options.endpoint = platform::environment({"HF_ENDPOINT"});
  if (options.endpoint.empty()) options.endpoint = "https://huggingface.co";
  while (options.endpoint.ends_with('/')) options.endpoint.pop_back();
  if (options.token.empty()) options.token = stored_token(hub_home);
  // A line break would end the header that carries it.
  std::erase_if(options.token, [](unsigned char letter) { return letter <= ' '; });
  options.offline = options.offline || environment_flag("HF_HUB_OFFLINE");
  return options;
}

std::string first_word_in(const std::string& path) try {
  std::string word;
  std::istringstream(platform::read_file(path, 1 << 20)) >> word;
  return word;
} catch (const Error&) {
  return {};
}

Repository::Repository(const std::string& text) : name(text.substr(0, text.find('@'))) {
  if (name.size() < text.size()) revision = text.substr(name.size() + 1);
  const bool is_contained = formats::is_contained_path(name) && formats::is_contained_path(revision);
  if (const std::size_t slash = name.find('/', name.find('/') + 1); slash != std::string::npos) {
    subfolder = name.substr(slash + 1);
    name.resize(slash);
  }
  PUMICE_CHECK(is_contained && is_repository_name(name),
               "'{}' is not a hub name such as owner/name, owner/name/subfolder or owner/name@revision", text);
}

bool is_hex_digest(const std::string& text, std::size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

}  // namespace pumice::hub
