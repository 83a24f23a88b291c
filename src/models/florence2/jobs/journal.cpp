#include "models/florence2/jobs/journal.h"

#include <algorithm>
#include <utility>

#include "core/check.h"
#include "core/platform/path.h"
#include "core/utf8.h"
#include "formats/json.h"
#include "models/florence2/jobs/json_lines.h"

namespace pumice::florence2::jobs {
namespace {

/// Locks stand on single bytes: this one while appending, and one further on for as long as a command runs.
constexpr std::uint64_t append_byte = 0;
constexpr std::size_t journal_piece_bytes = std::size_t{1} << 16;

std::string key_part(std::string_view text) { return fmt::format("{}:{}", text.size(), text); }

std::string question_key(const Question& question, const std::vector<std::string>& candidates) {
  std::string key = key_part(question.tag) + key_part(question.request.prompt.value_or("")) + key_part(question.input) +
                    key_part(question.background);
  for (const std::string& candidate : candidates) key += key_part(candidate);
  return key;
}

std::uint64_t command_byte(const Job& job) {
  std::string command = fmt::format("{}/{}", job.shard, job.shards);
  for (const std::string& input : job.inputs) command += key_part(platform::absolute_path(input));
  for (const Question& question : job.questions) command += question_key(question, job.candidates);
  return append_byte + 1 + std::hash<std::string>()(command) % (1U << 30);
}

bool is_stream(const std::string& path) {
  platform::make_parent_folders(path);
  return platform::kind_of(path) == platform::FileKind::other;
}

[[noreturn]] void fail_as_changed(const platform::File& file, const char* change) {
  fail(ErrorKind::invalid_file, "{}: it was {} during the run; run the command again to add what it lacks", file.path(),
       change);
}

}  // namespace

class Journal::AppendLock {
 public:
  explicit AppendLock(platform::File& file) : file_(file) { file_.lock_byte(append_byte); }
  ~AppendLock() { file_.unlock_byte(append_byte); }

 private:
  platform::File& file_;
};

Journal::Journal(const Job& job)
    : job_(job), is_stream_(is_stream(job.output)), file_(platform::File::for_appending(job.output)) {
  if (is_stream_) return;
  if (!file_.try_lock_byte(command_byte(job))) {
    fail(ErrorKind::invalid_file, "{}: another run of this command is writing to it", file_.path());
  }
  const AppendLock lock(file_);
  catch_up();
}

Journal::Lookup Journal::look_up(const std::string& image) const {
  std::optional<FileIdentifier> identifier;
  const auto describes_image = [&](const auto& line) {
    if (!line.second) return true;
    if (!identifier) identifier.emplace(image);
    return identifier->matches(*line.second);
  };
  Lookup lookup;
  for (const Question& question : job_.questions) {
    const auto [first, last] = lines_.equal_range(key(image, &question));
    if (std::any_of(first, last, describes_image)) continue;
    lookup.open.push_back(&question);
    if (first != last && platform::is_file(image)) lookup.names_another_file = true;
  }
  return lookup;
}

void Journal::append(const Item& item) {
  const AppendLock lock(file_);
  if (!is_stream_) catch_up();
  std::string lines;
  if (item.failed()) {
    if (add_line(key(item.path, nullptr), std::nullopt)) lines = json_error_line(item);
  } else {
    for (std::size_t i = 0; i < item.answers.size(); ++i) {
      if (add_line(key(item.path, item.questions[i]), item.file)) lines += json_line(item, i);
    }
  }
  file_.write(lines);
  known_bytes_ += lines.size();
  // After the write, so that no line goes unnoticed into a file that has lost its name.
  if (!is_stream_ && !file_.is_at_path()) fail_as_changed(file_, "replaced or removed");
}

void Journal::catch_up() {
  const std::uint64_t size = file_.size();
  if (size == known_bytes_) return;
  if (size < known_bytes_) fail_as_changed(file_, "shortened");
  const std::uint64_t written = written_bytes(size);
  file_.seek(known_bytes_);
  std::string unread;
  for (bool more = true; more && unread.size() <= formats::max_json_bytes;) {
    const std::size_t wanted = unread.size() + journal_piece_bytes;
    file_.read_up_to(unread, std::min<std::uint64_t>(wanted, written - known_bytes_));
    more = unread.size() == wanted;
    std::size_t start = 0;
    for (std::size_t end = 0; (end = unread.find('\n', start)) != std::string::npos; start = end + 1) {
      if (!remember(std::string_view(unread).substr(start, end - start))) {
        fail(ErrorKind::invalid_file, "{}: not JSON Lines from byte {} on, so it was left as it is", file_.path(),
             known_bytes_ + start);
      }
    }
    known_bytes_ += start;
    unread.erase(0, start);
  }
  if (known_bytes_ < size) mend_end(unread, written);
}

/// A power cut can leave a file with its new size, but zeros in place of its last lines.
std::uint64_t Journal::written_bytes(std::uint64_t end) {
  while (end > known_bytes_) {
    const std::uint64_t start = end - std::min<std::uint64_t>(journal_piece_bytes, end - known_bytes_);
    std::string piece;
    file_.seek(start);
    file_.read_up_to(piece, end - start);
    if (const std::size_t last = piece.find_last_not_of('\0'); last != std::string::npos) return start + last + 1;
    end = start;
  }
  return known_bytes_;
}

void Journal::mend_end(const std::string& unfinished, std::uint64_t written) {
  constexpr std::string_view opening = R"({"image")";
  const bool is_last = known_bytes_ + unfinished.size() == written;
  // Records with no line feeds between them, as with carriage returns alone, are not one unfinished line.
  const bool is_one_record =
      opening.starts_with(unfinished.substr(0, opening.size())) && unfinished.find(opening, 1) == std::string::npos;
  if (is_last && !unfinished.empty() && remember(unfinished)) {
    file_.truncate(written);
    file_.write("\n");
    known_bytes_ = written + 1;
  } else if (is_last && is_one_record) {
    file_.truncate(known_bytes_);
  } else {
    fail(ErrorKind::invalid_file, "{}: not JSON Lines at its end, so it was left as it is", file_.path());
  }
}

bool Journal::remember(std::string_view line) {
  if (line.find_first_not_of(" \t\r") == std::string_view::npos) return true;
  formats::Json record;
  try {
    record = formats::parse_json(line, file_.path());
  } catch (const Error&) {
    return false;
  }
  const auto text = [](const formats::Json& object, const char* name) {
    const formats::Json& value = formats::member(object, name);
    return value.is_string() ? value.get<std::string>() : "";
  };
  std::string key = image_key(text(record, "image"), text(record, "image_hex"));
  if (!record.contains("error")) {
    for (const char* name : {"task", "prompt", "input", "background"}) key += key_part(text(record, name));
    for (const formats::Json& candidate : formats::member(record, "candidates"))
      key += key_part(text(candidate, "text"));
  }
  std::optional<FileId> file;
  if (formats::member(record, "file_id").is_string()) file = {text(record, "file_id"), text(record, "file_time")};
  lines_.emplace(std::move(key), std::move(file));
  return true;
}

bool Journal::add_line(std::string key, std::optional<FileId> file) {
  const auto is_same = [&](const auto& line) {
    return !line.second || (file && !file->contents.empty() && line.second->contents == file->contents);
  };
  const auto [first, last] = lines_.equal_range(key);
  if (std::any_of(first, last, is_same)) return false;
  lines_.emplace(std::move(key), std::move(file));
  return true;
}

/// "photos/a.jpg" and "./photos/a.jpg" are one image.
std::string Journal::image_key(const std::string& image, const std::string& hex) const {
  const auto path = platform::to_path(working_folder_) / platform::to_path(image);
  return key_part(platform::to_text(path.lexically_normal())) + key_part(hex);
}

/// A null question stands for the image's failure.
std::string Journal::key(const std::string& image, const Question* question) const {
  return image_key(valid_utf8(image), path_bytes(image)) +
         (question != nullptr ? question_key(*question, job_.candidates) : "");
}

}  // namespace pumice::florence2::jobs
