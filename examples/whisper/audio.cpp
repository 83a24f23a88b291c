#include "whisper/audio.h"

#include <pumice/error.h>
#include <sndfile.h>
#include <soxr.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

namespace pumice::whisper {
namespace {

constexpr int lowest_rate = 4000, highest_rate = 768000;
constexpr std::size_t block_frames = 4096;
const std::string advice = "; `ffmpeg -i IN OUT.wav` converts it";

[[noreturn]] void reject_audio(const std::string& cause) { throw Error(ErrorKind::invalid_file, cause); }

std::ifstream& stream_of(void* file) { return *static_cast<std::ifstream*>(file); }

/// libsndfile reads through these, so that we can tell where in a file it stopped.
sf_count_t seek_stream(sf_count_t offset, int whence, void* file) {
  return stream_of(file).rdbuf()->pubseekoff(offset, whence == SEEK_SET   ? std::ios::beg
                                                     : whence == SEEK_CUR ? std::ios::cur
                                                                          : std::ios::end);
}
sf_count_t tell_stream(void* file) { return seek_stream(0, SEEK_CUR, file); }
sf_count_t stream_length(void* file) {
  const sf_count_t position = tell_stream(file), length = seek_stream(0, SEEK_END, file);
  seek_stream(position, SEEK_SET, file);
  return length;
}
sf_count_t read_stream(void* bytes, sf_count_t count, void* file) {
  stream_of(file).clear();
  return stream_of(file).read(static_cast<char*>(bytes), count).gcount();
}

/// A sound file, as the mean of its channels.
class MonoReader {
 public:
  explicit MonoReader(const std::string& path) {
    std::error_code ignored;
    if (std::filesystem::is_directory(path, ignored)) reject_audio("is a folder");
    if (std::filesystem::file_size(path, ignored) == 0) reject_audio("is empty");
    if (std::filesystem::is_regular_file(path, ignored)) stream_.open(path, std::ios::binary);
    SF_VIRTUAL_IO io = {stream_length, seek_stream, read_stream, nullptr, tell_stream};
    file_.reset(stream_.is_open() ? sf_open_virtual(&io, SFM_READ, &info_, &stream_)
                                  : sf_open(path.c_str(), SFM_READ, &info_));  // A pipe, or else the reason.
    if (!file_ && sf_error(nullptr) == SF_ERR_UNRECOGNISED_FORMAT) {
      reject_audio("is not WAV, FLAC, MP3, Ogg or another format of libsndfile" + advice);
    }
    if (!file_) reject_audio(sf_strerror(nullptr));
    if (rate() < lowest_rate || rate() > highest_rate) {
      reject_audio("has " + std::to_string(rate()) + " samples a second; the limits are 4,000 and 768,000");
    }
    frames_.resize(block_frames * info_.channels);
  }

  int rate() const { return info_.samplerate; }

  /// Empty at the end, and valid until the next call.
  std::span<const float> next_block() {
    const sf_count_t count = sf_readf_float(file_.get(), frames_.data(), block_frames);
    if (sf_error(file_.get()) != SF_ERR_NO_ERROR) reject_audio(std::string("is damaged: ") + sf_strerror(file_.get()));
    for (sf_count_t i = 0; i < count; ++i) {
      const float* const frame = &frames_[i * info_.channels];
      frames_[i] = std::accumulate(frame, frame + info_.channels, 0.0F) / static_cast<float>(info_.channels);
      if (!std::isfinite(frames_[i])) reject_audio("has a sample that is NaN or infinite");
    }
    frames_read_ += count;
    return {frames_.data(), static_cast<std::size_t>(count)};
  }

  /// At the end: why sound may be missing, if it may. libsndfile stops at the length that a header gives or that it
  /// guesses, and skips damaged pages, all in silence. Tags may follow the sound, and a guess may be a little long.
  std::string loss() {
    if (!stream_.is_open()) return {};
    const sf_count_t percent = 100 * tell_stream(&stream_) / stream_length(&stream_);
    if (percent < 98 && stream_length(&stream_) - tell_stream(&stream_) > 4096) {
      return "its header, or the lack of one, ends the sound about " + std::to_string(percent) + "% into the file" +
             advice;
    }
    const bool is_short = info_.frames != SF_COUNT_MAX && info_.frames - frames_read_ > info_.frames / 100;
    return is_short ? "has less sound than its header says, so it may be damaged" : "";
  }

 private:
  std::ifstream stream_;
  SF_INFO info_ = {};
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> file_ = {nullptr, sf_close};
  sf_count_t frames_read_ = 0;
  std::vector<float> frames_;
};

}  // namespace

std::string read_windows(const std::string& path, std::size_t window_samples,
                         const std::function<void(std::span<const float>)>& take) {
  MonoReader reader(path);
  soxr_error_t error = nullptr;
  const std::unique_ptr<soxr, void (*)(soxr_t)> resampler(
      soxr_create(reader.rate(), sample_rate, 1, &error, nullptr, nullptr, nullptr), soxr_delete);
  std::span<const float> block = reader.next_block();
  std::vector<float> window(window_samples);
  std::size_t filled = 0, total = 0;
  while (error == nullptr) {
    // Null input asks for what the resampler still holds.
    std::size_t used = 0, made = 0;
    error = soxr_process(resampler.get(), block.empty() ? nullptr : block.data(), block.size(), &used, &window[filled],
                         window.size() - filled, &made);
    filled += made;
    total += made;
    const bool has_ended = error == nullptr && block.empty() && made == 0;
    if (filled == window.size() || (has_ended && filled > 0)) take({window.data(), std::exchange(filled, 0)});
    if (has_ended && total == 0) reject_audio(reader.loss().empty() ? "holds no sound" : reader.loss());
    if (has_ended) return reader.loss();
    if (!block.empty()) block = used < block.size() ? block.subspan(used) : reader.next_block();
  }
  reject_audio(std::string("cannot be resampled: ") + error);
}

}  // namespace pumice::whisper
