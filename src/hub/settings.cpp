#include "hub/settings.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <fstream>

#include "core/check.h"
#include "formats/safetensors_file.h"

namespace pumice::hub {
namespace {

std::string home_folder() {
  if (std::string home = environment({"HOME"}); !home.empty()) return home;
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> strings{};
  ::getpwuid_r(::getuid(), &entry, strings.data(), strings.size(), &found);
  return found != nullptr ? found->pw_dir : ".";
}

std::string folder_from_environment(std::initializer_list<const char*> names, const std::string& fallback) {
  const std::string path = environment(names);
  if (path == "~" || path.starts_with("~/")) return home_folder() + path.substr(1);
  return path.empty() ? fallback : path;
}

bool environment_flag(const char* name) {
  std::string value = environment({name});
  for (char& letter : value) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  return value == "1" || value == "ON" || value == "YES" || value == "TRUE";
}

std::string stored_token(const std::string& hub_home) {
  if (environment_flag("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return {};
  std::string token = environment({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
  if (token.empty()) std::ifstream(folder_from_environment({"HF_TOKEN_PATH"}, hub_home + "/token")) >> token;
  return token;
}

bool is_repository_name(const std::string& name) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.' || c == '/';
  };
  return std::all_of(name.begin(), name.end(), allowed);
}

}  // namespace

Options with_environment(Options options) {
  const std::string user_cache = folder_from_environment({"XDG_CACHE_HOME"}, home_folder() + "/.cache");
  const std::string hub_home = folder_from_environment({"HF_HOME"}, user_cache + "/huggingface");
  if (options.cache_folder.empty()) {
    options.cache_folder = folder_from_environment({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, hub_home + "/hub");
  }
  if (options.endpoint.empty()) options.endpoint = environment({"HF_ENDPOINT"});
  if (options.endpoint.empty()) options.endpoint = "https://huggingface.co";
  while (options.endpoint.ends_with('/')) options.endpoint.pop_back();
  if (options.token.empty()) options.token = stored_token(hub_home);
  // A line break would end the header that carries it.
  std::erase_if(options.token, [](unsigned char letter) { return letter <= ' '; });
  options.offline = options.offline || environment_flag("HF_HUB_OFFLINE");
  return options;
}

std::string environment(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* const value = std::getenv(name);
    if (value != nullptr && *value != '\0') return value;
  }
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
