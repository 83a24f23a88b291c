#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <pumice/export.h>

/// Downloads from the Hugging Face hub into the cache that its Python client uses.
namespace pumice::hub {

struct Progress {
  std::string file;
  std::uint64_t done_bytes = 0;
  std::uint64_t total_bytes = 0;
};

struct Options {
  /// Called from the downloading thread. Return false to cancel; a later download resumes.
  std::function<bool(const Progress&)> on_progress = {};
  /// Told of a fall-back, such as the use of cached files because the hub is unreachable.
  std::function<void(const std::string&)> on_notice = {};
  /// Empty follows HF_HUB_CACHE, HF_HOME and XDG_CACHE_HOME, else `~/.cache/huggingface/hub`.
  std::string cache_folder = {};
  /// Empty follows HF_ENDPOINT, else https://huggingface.co.
  std::string endpoint = {};
  /// Empty follows HF_TOKEN, else the file that `hf auth login` writes. It is sent to the endpoint's host alone.
  std::string token = {};
  /// Reads the cache alone, as HF_HUB_OFFLINE=1 does.
  bool offline = false;
};

struct Files {
  std::vector<std::string> required = {};
  /// Fetched if the repository has them.
  std::vector<std::string> optional = {};
  /// Also requires `model.safetensors`, or else `model.safetensors.index.json` and the shards that it names.
  bool weights = false;
};

/// Brings `files` of `repository` ("owner/name[/subfolder][@revision]") into the cache, all from one commit, and
/// returns the folder that holds them. Partial downloads resume, and each file's checksum is verified.
PUMICE_API std::string download(const std::string& repository, const Files& files, const Options& options = {});

}  // namespace pumice::hub
