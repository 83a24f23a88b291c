#include "florence2/journal.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "core/check.h"
#include "florence2/format.h"
#include "io/json.h"
#include "io/utf8.h"

namespace pumice::cli {
namespace {

/// Locks stand on single bytes: 0 while appending, and one further on for as long as a command runs.
/// False only when another process holds it, so a file system without locks still works.
bool lock_byte(const io::File& file, off_t byte, short type, int command) {
  struct flock range {};
  range.l_type = type;
  range.l_whence = SEEK_SET;
  range.l_start = byte;
  range.l_len = 1;
  return ::fcntl(file.descriptor(), command, &range) == 0 || (errno != EAGAIN && errno != EACCES);
}

std::string key_part(std::string_view text) { return fmt::format("{}:{}", text.size(), text); }

std::string question_key(const Question& question, const std::vector<std::string>& candidates) {
  std::string key = key_part(question.tag) + key_part(question.request.prompt.value_or("")) + key_part(question.input);
  for (const std::string& candidate : candidates) key += key_part(candidate);
  return key;
}

off_t command_byte(const Options& options) {
  std::string command = fmt::format("{}/{}", options.shard.index, options.shard.count);
  for (const std::string& input : options.inputs) command += key_part(input);
  for (const Question& question : options.questions) command += question_key(question, options.candidates);
  return 1 + static_cast<off_t>(std::hash<std::string>()(command) % (1U << 30));
}

bool is_stream(const std::string& path) {
  std::error_code ignored;
  io::make_parent_folders(path);
  return std::filesystem::is_other(path, ignored);
}

}  // namespace

class Journal::AppendLock {
 public:
  explicit AppendLock(const io::File& file) : file_(file) { lock_byte(file_, 0, F_WRLCK, F_SETLKW); }
  ~AppendLock() { lock_byte(file_, 0, F_UNLCK, F_SETLK); }

 private:
  const io::File& file_;
};

Journal::Journal(const Options& options)
    : options_(options),
      is_stream_(is_stream(options.output)),
      file_(options.output, is_stream_ ? O_WRONLY : O_RDWR | O_CREAT | O_APPEND) {
  if (is_stream_) return;
  if (!lock_byte(file_, command_byte(options), F_WRLCK, F_SETLK)) {
    fail(ErrorKind::invalid_file, "{}: another run of this command is writing to it", file_.path());
  }
  const AppendLock lock(file_);
  catch_up();
}

bool Journal::holds(const std::string& image, const Question& question) const {
  return keys_.contains(key(image, &question));
}

void Journal::append(const Job& job) {
  const AppendLock lock(file_);
  if (!is_stream_) catch_up();
  std::string lines;
  if (job.failed()) {
    if (keys_.insert(key(job.path, nullptr)).second) lines = json_error_line(job);
  } else {
    for (const Answer& answer : job.answers) {
      if (keys_.insert(key(job.path, answer.question)).second) lines += json_line(job, answer);
    }
  }
  file_.write(lines);
  known_bytes_ += lines.size();
}

void Journal::catch_up() {
  constexpr std::size_t piece_bytes = std::size_t{1} << 16;
  if (file_.size() == known_bytes_) return;
  known_bytes_ = std::min(known_bytes_, file_.size());
  if (::lseek(file_.descriptor(), static_cast<off_t>(known_bytes_), SEEK_SET) < 0) file_.fail_to("read");
  std::string unread;
  for (bool more = true; more && unread.size() <= io::max_json_bytes;) {
    const std::size_t wanted = unread.size() + piece_bytes;
    file_.read_up_to(unread, wanted);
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
  if (!unread.empty()) mend_last_line(unread);
}

void Journal::mend_last_line(const std::string& unfinished) {
  constexpr std::string_view opening = R"({"image")";
  const bool is_last = known_bytes_ + unfinished.size() == file_.size();
  if (is_last && remember(unfinished)) {
    file_.write("\n");
    known_bytes_ += unfinished.size() + 1;
  } else if (is_last && opening.starts_with(unfinished.substr(0, opening.size()))) {
    file_.truncate(known_bytes_);
  } else {
    fail(ErrorKind::invalid_file, "{}: not JSON Lines at its end, so it was left as it is", file_.path());
  }
}

bool Journal::remember(std::string_view line) {
  if (line.find_first_not_of(" \t\r") == std::string_view::npos) return true;
  io::Json record;
  try {
    record = io::parse_json(line, file_.path());
  } catch (const Error&) {
    return false;
  }
  const auto text = [](const io::Json& object, const char* name) {
    const io::Json& value = io::member(object, name);
    return value.is_string() ? value.get<std::string>() : "";
  };
  std::string key = image_key(text(record, "image"), text(record, "image_hex"));
  if (!record.contains("error")) {
    for (const char* name : {"task", "prompt", "input"}) key += key_part(text(record, name));
    for (const io::Json& candidate : io::member(record, "candidates")) key += key_part(text(candidate, "text"));
  }
  keys_.insert(std::move(key));
  return true;
}

/// "photos/a.jpg" and "./photos/a.jpg" are one image.
std::string Journal::image_key(const std::string& image, const std::string& hex) const {
  return key_part((working_folder_ / image).lexically_normal().string()) + key_part(hex);
}

/// A null question stands for the image's failure.
std::string Journal::key(const std::string& image, const Question* question) const {
  return image_key(io::valid_utf8(image), path_bytes(image)) +
         (question != nullptr ? question_key(*question, options_.candidates) : "");
}

}  // namespace pumice::cli
