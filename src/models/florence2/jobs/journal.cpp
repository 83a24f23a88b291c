#include "models/florence2/jobs/journal.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "core/check.h"
#include "core/platform/path.h"
#include "core/utf8.h"
#include "formats/json.h"
#include "models/florence2/jobs/json_lines.h"

namespace pumice::florence2::jobs {
namespace {

/// Locks stand on single bytes: this one while appending, one of the next for as long as a command runs, and the
/// last while a dataset is written.
constexpr std::uint64_t append_byte = 0, command_bytes = 1U << 30, export_byte = append_byte + 1 + command_bytes;
constexpr std::size_t journal_piece_bytes = std::size_t{1} << 16;

std::string key_part(std::string_view text) { return fmt::format("{}:{}", text.size(), text); }

std::string string_in(const formats::Json& object, const char* name) {
  const formats::Json& value = formats::member(object, name);
  return value.is_string() ? value.get<std::string>() : "";
}

/// The same as `question_key`, from a line. Of an error, only the request's line number tells it from another.
std::string recorded_key(const formats::Json& record) {
  const auto dumped = [&](const char* name) { return record.contains(name) ? record.at(name).dump() : ""; };
  if (record.contains("error")) return dumped("line");
  std::string key =
      key_part(record.contains("input_from") ? "" : string_in(record, "input")) + key_part(dumped("crop"));
  for (const char* name : {"task", "prompt", "background", "starts_with", "input_from", "input_starts_with"}) {
    key += key_part(string_in(record, name));
  }
  for (const formats::Json& candidate : formats::member(record, "candidates"))
    key += key_part(string_in(candidate, "text"));
  return key;
}

std::uint64_t command_byte(const Job& job) {
  std::string command = fmt::format("{}/{}", job.shard, job.shards);
  for (const std::string& input : job.inputs) command += key_part(platform::absolute_path(input));
  if (!job.request_file.empty()) command += key_part(platform::absolute_path(job.request_file));
  for (const Question& question : job.questions) command += question_key(question, job.candidates);
  return append_byte + 1 + std::hash<std::string>()(command) % command_bytes;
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

std::string question_key(const Question& question, const std::vector<std::string>& candidates) {
  const Question* const caption = question.caption;
  // As a line gives them back.
  const auto part = [](const std::string& text) { return key_part(valid_utf8(text)); };
  std::string key = part(question.input) + part(question.crop ? formats::Json(*question.crop).dump() : "") +
                    part(question.tag) + part(question.request.prompt.value_or("")) + part(question.background) +
                    part(question.request.starts_with) + part(caption != nullptr ? caption->tag : "") +
                    part(caption != nullptr ? caption->request.starts_with : "");
  for (const std::string& candidate : candidates) key += part(candidate);
  return key;
}

Journal::Journal(const Job& job, const std::string& path)
    : job_(job), is_stream_(is_stream(path)), file_(platform::File::for_appending(path)) {
  if (is_stream_) return;
  if (!file_.try_lock_byte(command_byte(job))) {
    fail(ErrorKind::invalid_file, "{}: another run of this command is writing to it", file_.path());
  }
  const Lock lock(file_, append_byte);
  catch_up();
}

Journal::Lookup Journal::look_up(const Input& input) const {
  const std::string& image = input.path;
  std::optional<FileIdentifier> identifier;
  const auto describes_image = [&](const auto& line) {
    if (!line.second) return true;
    if (!identifier) identifier.emplace(image);
    return identifier->matches(*line.second);
  };
  Lookup lookup;
  for (const Question* question : questions_of(input, job_)) {
    const auto [first, last] = lines_.equal_range(key(input, question));
    if (std::any_of(first, last, describes_image)) continue;
    lookup.open.push_back(question);
    if (first != last && platform::is_file(image)) lookup.names_another_file = true;
  }
  return lookup;
}

void Journal::append(const Item& item) {
  const Lock lock(file_, append_byte);
  if (!is_stream_) catch_up();
  std::string lines;
  if (item.failed()) {
    if (add_line(key(item, nullptr), std::nullopt)) lines = json_error_line(item);
  } else {
    for (std::size_t i = 0; i < item.answers.size(); ++i) {
      if (add_line(key(item, item.questions[i]), item.file)) lines += json_line(item, i);
    }
  }
  write_lines(lines);
}

void Journal::copy_answers(Journal& other, const std::vector<Input>& inputs) {
  std::unordered_set<std::string> wanted;
  for (const Input& input : inputs) {
    for (const Question* question : questions_of(input, job_)) {
      const std::string name = key(input, question);
      const auto [first, last] = other.lines_.equal_range(name);
      if (std::any_of(first, last, [&](const auto& line) { return !has_line(name, line.second); })) wanted.insert(name);
    }
  }
  if (wanted.empty()) return;
  other.for_each_answer([&](const Line& line) {
    const std::string name = line.image_key + line.question_key;
    if (!wanted.contains(name) || (line.file && line.file->contents.empty())) return;
    const Lock lock(file_, append_byte);
    catch_up();
    if (add_line(name, line.file)) write_lines(std::string(line.text) + "\n");
  });
}

void Journal::for_each_answer(const std::function<void(const Line&)>& visit) {
  if (is_stream_) return;
  {
    const Lock lock(file_, append_byte);
    catch_up();
  }
  std::uint64_t start = 0;
  read_lines(start, known_bytes_, [&](std::string_view text) {
    parse_line(text, [&](const Line& line) {
      if (!line.record.contains("error")) visit(line);
    });
  });
}

Journal::Lock Journal::wait_for_export() { return {file_, export_byte}; }

void Journal::write_lines(const std::string& lines) {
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
  const std::string unread = read_lines(known_bytes_, written, [&](std::string_view line) {
    if (remember(line)) return;
    fail(ErrorKind::invalid_file, "{}: not JSON Lines from byte {} on, so it was left as it is", file_.path(),
         known_bytes_);
  });
  if (known_bytes_ < size) mend_end(unread, written);
}

std::string Journal::read_lines(std::uint64_t& start, std::uint64_t end,
                                const std::function<void(std::string_view)>& visit) {
  file_.seek(start);
  std::string unread;
  for (bool more = true; more && unread.size() <= formats::max_json_bytes;) {
    const std::size_t wanted = unread.size() + journal_piece_bytes;
    file_.read_up_to(unread, std::min<std::uint64_t>(wanted, end - start));
    more = unread.size() == wanted;
    std::size_t first = 0;
    for (std::size_t last = 0; (last = unread.find('\n', first)) != std::string::npos; first = last + 1) {
      visit(std::string_view(unread).substr(first, last - first));
      start += last + 1 - first;
    }
    unread.erase(0, first);
  }
  return unread;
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

bool Journal::parse_line(std::string_view text, const std::function<void(const Line&)>& visit) const {
  if (text.find_first_not_of(" \t\r") == std::string_view::npos) return true;
  formats::Json record;
  try {
    record = formats::parse_json(text, file_.path());
  } catch (const Error&) {
    return false;
  }
  std::optional<FileId> file;
  if (formats::member(record, "file_id").is_string())
    file = {string_in(record, "file_id"), string_in(record, "file_time")};
  visit({text, record, image_key(string_in(record, "image"), string_in(record, "image_hex")), recorded_key(record),
         file});
  return true;
}

bool Journal::remember(std::string_view line) {
  return parse_line(line,
                    [&](const Line& parsed) { lines_.emplace(parsed.image_key + parsed.question_key, parsed.file); });
}

bool Journal::has_line(const std::string& key, const std::optional<FileId>& file) const {
  const auto [first, last] = lines_.equal_range(key);
  return std::any_of(first, last, [&](const auto& line) {
    return !line.second || (file && !file->contents.empty() && line.second->contents == file->contents);
  });
}

bool Journal::add_line(std::string key, std::optional<FileId> file) {
  if (has_line(key, file)) return false;
  lines_.emplace(std::move(key), std::move(file));
  return true;
}

/// "photos/a.jpg" and "./photos/a.jpg" are one image.
std::string Journal::image_key(const std::string& image, const std::string& hex) const {
  const auto path = platform::to_path(working_folder_) / platform::to_path(image);
  return key_part(platform::to_text(path.lexically_normal())) + key_part(hex);
}

/// A null question stands for the image's failure.
std::string Journal::key(const Input& input, const Question* question) const {
  const std::string image = image_key(valid_utf8(input.path), path_bytes(input.path));
  if (question != nullptr) return image + question_key(*question, job_.candidates);
  return input.line == 0 ? image : image + std::to_string(input.line);
}

}  // namespace pumice::florence2::jobs
