#include "florence2/options.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <limits>
#include <map>
#include <tuple>

#include <fmt/core.h>

#include "common/numbers.h"
#include "console.h"

namespace pumice::cli {
namespace {

constexpr const char* examples = R"(Tasks (a model card's tag, such as '<OD>', works too):
  caption, detailed-caption, more-detailed-caption, ocr, ocr-regions, detect, dense-captions, proposals
  with --text:    ground, segment, find
  with --region:  segment-region, region-category, region-description, region-ocr

Examples:
  pumice-florence2 photo.jpg
  pumice-florence2 --task caption --task detect --draw drawn photo.jpg
  pumice-florence2 --task segment --text "the red car" --json photo.jpg
  pumice-florence2 --score "a cat" --score "a dog" photo.jpg
  pumice-florence2 --task detailed-caption --sidecar --recursive photos
  pumice-florence2 --sidecar --prefix "ohwx, " photos
  pumice-florence2 --task detect --coco boxes.json --yolo dataset photos
  pumice-florence2 --task caption --task ground photo.jpg
  pumice-florence2 --requests regions.jsonl
  pumice-florence2 --shard 0/4 --device vulkan:0 --output part0.jsonl photos)";

/// The model refuses more too, but only once it is downloaded and loaded.
constexpr int most_beams = 64;

/// The flags that `set_requests` combines.
struct TaskFlags {
  std::vector<std::string> tasks;
  std::optional<std::string> text;
  std::optional<florence2::Box> region;
  std::string starts_with;
  florence2::Request common;
};

int parse_count(const std::string& text, int least, int most = std::numeric_limits<int>::max()) {
  const int count = parse_number<int>(text, "a whole number");
  if (count < least) throw UsageError(fmt::format("expected at least {}", least));
  if (count > most) throw UsageError(fmt::format("expected at most {}", most));
  return count;
}

double parse_positive(const std::string& text, double most = std::numeric_limits<float>::max()) {
  const double number = parse_number<double>(text, "a number");
  if (number <= 0) throw UsageError("expected more than 0");
  if (number > most) throw UsageError(fmt::format("expected at most {}", most));
  return number;
}

florence2::Box parse_region(const std::string& text) {
  const auto [x1, y1, x2, y2] = parse_numbers<float, 4>(text, ',', "X1,Y1,X2,Y2 in pixels");
  return {x1, y1, x2, y2};
}

florence2::Size parse_size(const std::string& text) {
  const auto [width, height] = parse_numbers<int, 2>(text, 'x', "WxH, such as 768x768");
  if (width < 1 || height < 1) throw UsageError("each side must be at least 1");
  return {width, height};
}

std::pair<std::size_t, std::size_t> parse_shard(const std::string& text) {
  const auto [index, count] = parse_numbers<std::size_t, 2>(text, '/', "I/N, such as 0/4");
  if (index >= count) throw UsageError("I counts from 0, and must be less than N");
  return {index, count};
}

std::int64_t parse_megapixels(const std::string& text) {
  const double megapixels = parse_number<double>(text, "a number");
  if (megapixels <= 0 || megapixels > 1e6) throw UsageError("expected more than 0 and at most 1000000");
  return std::llround(megapixels * 1e6);
}

std::array<std::uint8_t, 3> parse_colour(const std::string& text) {
  constexpr const char* form = "a name such as white, #RRGGBB, or R,G,B from 0 to 255";
  static const std::map<std::string, std::string> css_names = {
      {"white", "fff"}, {"black", "000"},    {"grey", "808080"}, {"gray", "808080"},
      {"red", "f00"},   {"green", "008000"}, {"blue", "00f"}};
  if (text.find(',') != std::string::npos) return parse_numbers<std::uint8_t, 3>(text, ',', form);
  std::string word = text;
  for (char& letter : word) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  std::string hex = word.substr(word.starts_with('#') ? 1 : 0);
  if (css_names.contains(hex)) hex = css_names.at(hex);
  // A bare 255 is more likely a level of grey than #225555.
  if (hex.size() == 3 && hex != word) hex = {hex[0], hex[0], hex[1], hex[1], hex[2], hex[2]};
  if (hex.size() != 6 || hex.find_first_not_of("0123456789abcdef") != std::string::npos) {
    throw UsageError(fmt::format("expected {}", form));
  }
  const auto byte = [&](std::size_t at) {
    return static_cast<std::uint8_t>(std::stoi(hex.substr(at, 2), nullptr, 16));
  };
  return {byte(0), byte(2), byte(4)};
}

void add_model_flags(CommandLine& line, Options& options) {
  line.section("Model");
  line.option("--model", "DIR|ID[@REV]", options.model, "A checkpoint folder or a hub name; default " + options.model);
  line.option("--lora", "DIR", options.model_options.lora, "A PEFT adapter to merge");
  line.option("--tokenizer", "DIR|ID", options.model_options.tokenizer, "The tokenizer of a fine-tune that ships none");
  const auto take_size = [&](const std::string& text) { options.model_options.image_size = parse_size(text); };
  line.option("--size", "WxH", take_size, "The model's input size; default the checkpoint's");
  line.option("--batch", "N", options.job.batch, 1, 65536, "Images at once; default chosen for the device");
}

void add_task_flags(CommandLine& line, TaskFlags& flags, Options& options) {
  using Value = const std::string&;
  const auto take_text = [&](Value text) { flags.text = text; };
  const auto take_region = [&](Value text) { flags.region = parse_region(text); };
  const auto take_prompt = [&](Value text) { flags.common.prompt = text; };
  const auto take_beams = [&](Value text) { flags.common.beams = parse_count(text, 1, most_beams); };
  const auto take_limit = [&](Value text) { flags.common.max_tokens = parse_count(text, 1); };
  const auto take_ban = [&](Value text) { flags.common.no_repeat = parse_count(text, 0); };
  line.section("Task");
  line.repeated("--task", "NAME", flags.tasks, "What to do, from the list below; repeatable; default caption");
  line.option("--text", "TEXT", take_text, "The text of a task that takes one");
  line.option("--region", "X1,Y1,X2,Y2", take_region, "The region of a task that takes one, in pixels");
  line.option("--prompt", "TEXT", take_prompt, "A prompt, or a tag and its text; --task then says how to read it");
  line.repeated("--score", "TEXT", options.job.candidates, "Score this answer instead of generating one; repeatable");
  line.option("--requests", "FILE", options.job.request_file,
              "Answer these JSON Lines; - is standard input, line by line");
  line.option("--starts-with", "TEXT", flags.starts_with, "Force the answer to begin so");
  line.section("Search");
  line.option("--beams", "N", take_beams, "1 is greedy; default the checkpoint's");
  line.option("--max-tokens", "N", take_limit, "The longest answer; default 1024");
  line.option("--no-repeat", "N", take_ban, "Ban repeats of N tokens, or none with 0; default the checkpoint's");
}

void add_sampling_flags(CommandLine& line, florence2::Request& request) {
  using Value = const std::string&;
  const auto take_penalty = [&](Value text) { request.repetition_penalty = parse_positive(text); };
  const auto take_temperature = [&](Value text) { request.temperature = parse_positive(text); };
  const auto take_top_k = [&](Value text) { request.top_k = parse_count(text, 0); };
  const auto take_top_p = [&](Value text) { request.top_p = parse_positive(text, 1); };
  const auto take_seed = [&](Value text) { request.seed = parse_number<std::uint64_t>(text, "a whole number from 0"); };
  line.option("--repetition-penalty", "X", take_penalty, "Above 1 discourages tokens that the answer has");
  line.option("--temperature", "T", take_temperature, "Sample at this temperature, with one beam");
  line.option("--top-k", "K", take_top_k, "Sample from the K likeliest tokens, or all with 0");
  line.option("--top-p", "P", take_top_p, "Sample from the likeliest tokens that add up to P");
  line.option("--seed", "N", take_seed, "For sampling; default a random one");
}

void add_file_flags(CommandLine& line, Options& options) {
  florence2::JobOptions& job = options.job;
  const auto take_shard = [&](const std::string& text) { std::tie(job.shard, job.shards) = parse_shard(text); };
  const auto take_limit = [&](const std::string& text) { job.image_options.max_pixels = parse_megapixels(text); };
  const auto take_colour = [&](const std::string& text) { job.image_options.background = parse_colour(text); };
  line.arguments("IMAGE|FOLDER...", job.inputs, "JPEG, PNG, WebP, BMP or TIFF files, or folders of them");
  line.section("Input");
  line.flag("--recursive", job.recursive, "Look in subfolders too");
  line.option("--shard", "I/N", take_shard, "Do only part I of N, counted from 0");
  line.option("--max-megapixels", "N", take_limit, "Refuse a larger image; default 200");
  line.option("--background", "COLOUR", take_colour, "Flatten transparency onto this, such as white or '#808080'");
  line.section("Output");
  line.flag("--json", options.json, "Print JSON Lines instead of readable text");
  line.option("--output", "FILE", job.output, "Append JSON Lines there, skipping what it holds; - prints them");
  line.flag("--sidecar", job.sidecar, "Write photo.txt beside photo.jpg, skipping those that exist");
  line.flag("--overwrite", job.overwrite, "Redo the sidecars that exist");
  line.option("--sidecar-extension", "EXT", job.sidecar_extension, "In place of txt");
  line.option("--prefix", "TEXT", job.prefix, "Put this before a sidecar's text, such as a trigger word");
  line.option("--suffix", "TEXT", job.suffix, "Put this after it");
  line.option("--draw", "DIR", job.draw_folder, "Write annotated PNGs there");
  line.option("--font", "FILE", job.font, "The font for --draw; default one of the system's");
  line.section("Datasets");
  line.option("--coco", "FILE", job.dataset.coco, "Write the boxes and polygons as COCO JSON");
  line.option("--yolo", "DIR", job.dataset.yolo, "Write them as a YOLO dataset");
  line.option("--masks", "DIR", job.dataset.masks, "Write one PNG mask an instance");
  const auto take_classes = [&](const std::string& path) { job.dataset.classes = florence2::load_classes(path); };
  line.option("--classes", "FILE", take_classes, "The class names in order, one a line; default all labels, sorted");
}

florence2::Task task_named(const std::string& name) {
  if (const std::optional<florence2::Task> task = florence2::find_task(name)) return *task;
  std::string names;
  for (const florence2::Task task : florence2::all_tasks()) names += (names.empty() ? "" : ", ") + task_name(task);
  throw UsageError(
      fmt::format("unknown task '{}'. A fine-tune's own goes in --prompt; the built-in ones are {}", name, names));
}

florence2::Request request_for(florence2::Task task, const TaskFlags& flags, const florence2::JobOptions& job) {
  florence2::Request request = flags.common;
  request.task = task;
  if (!job.request_file.empty()) {
    request.text = flags.text.value_or("");
    request.region = flags.region;
    return request;
  }
  if (task == florence2::Task::ground && !flags.text) return request;  // The job looks for a caption before it.
  const florence2::TaskInput input = request.prompt ? florence2::TaskInput::none : task_input(task);
  if (input == florence2::TaskInput::text) {
    request.text = flags.text.value_or("");
    if (request.text.find_first_not_of(" \t\r\n") == std::string::npos) {
      throw UsageError(fmt::format("the task '{}' needs --text", task_name(task)));
    }
  } else if (input == florence2::TaskInput::region) {
    if (!flags.region) throw UsageError(fmt::format("the task '{}' needs --region", task_name(task)));
    request.region = flags.region;
  }
  return request;
}

/// A caption's first words would spoil the shapes that are asked for beside it.
void set_forced_start(const std::string& start, std::vector<florence2::Request>& requests) {
  using florence2::Task;
  const auto is_text = [](const florence2::Request& request) {
    constexpr std::array tasks = {Task::caption,   Task::detailed_caption, Task::more_detailed_caption,
                                  Task::ocr,       Task::region_category,  Task::region_description,
                                  Task::region_ocr};
    return std::ranges::count(tasks, request.task) > 0;
  };
  const bool any_is_text = std::ranges::any_of(requests, is_text);
  for (florence2::Request& request : requests) {
    if (is_text(request) || !any_is_text) request.starts_with = start;
  }
}

void check_search(const TaskFlags& flags, const florence2::JobOptions& job) {
  const florence2::Request& search = flags.common;
  const bool samples = search.temperature || search.top_k || search.top_p;
  if (samples && search.beams.value_or(1) > 1) {
    throw UsageError("--temperature, --top-k and --top-p sample with one beam, so --beams cannot be more");
  }
  if (!job.candidates.empty() && (samples || search.repetition_penalty || !flags.starts_with.empty())) {
    throw UsageError("--score generates nothing, so it takes no --starts-with, --repetition-penalty or sampling");
  }
}

void set_requests(const TaskFlags& flags, florence2::JobOptions& job) {
  using florence2::Request;
  job.requests.clear();
  const auto any = [&](const auto& holds) { return std::ranges::any_of(job.requests, holds); };
  for (const std::string& name : flags.tasks) {
    const florence2::Task task = task_named(name);
    if (!any([&](const Request& other) { return other.task == task; }))
      job.requests.push_back(request_for(task, flags, job));
  }
  if (job.requests.empty()) {
    const std::string prompt = flags.common.prompt.value_or("");
    const std::optional<florence2::Task> tagged = florence2::task_in_prompt(prompt);
    job.requests.push_back(request_for(tagged.value_or(florence2::Task::caption), flags, job));
    if (!tagged) job.task_label = flags.common.prompt;
  }
  set_forced_start(flags.starts_with, job.requests);
  if (flags.text && !any([](const Request& request) { return !request.text.empty(); })) {
    throw UsageError("--text is for the tasks ground, segment and find, without --prompt");
  }
  if (flags.region && !any([](const Request& request) { return request.region.has_value(); })) {
    throw UsageError("--region is for segment-region and the region-* tasks, without --prompt");
  }
}

}  // namespace

std::optional<Options> parse_options(int argc, char** argv) {
  Options options;
  TaskFlags task_flags;
  CommandLine line("pumice-florence2", "Captions, detects, segments and reads images with Florence-2.", examples);
  add_model_flags(line, options);
  add_task_flags(line, task_flags, options);
  add_sampling_flags(line, task_flags.common);
  add_file_flags(line, options);
  add_device_flags(line, options.device);
  line.note_repeats({"--text", "--region", "--prompt", "--lora", "--output", "--draw", "--requests", "--starts-with",
                     "--prefix", "--suffix", "--coco", "--yolo", "--masks", "--classes"});
  if (!line.parse(argc, argv)) return std::nullopt;
  if (options.device.list_devices) {
    print_devices();
    return std::nullopt;
  }
  florence2::JobOptions& job = options.job;
  set_requests(task_flags, job);
  check_search(task_flags, job);
  job.threads = options.device.options.threads;
  if (job.output == "-") {
    job.output.clear();
    options.json = true;
  } else if (options.stores_results() && console::output_is_closed()) {
    options.json = false;  // The results have another home, so the job can go on.
  }
  if (!job.request_file.empty() && !options.stores_results()) options.json = true;
  options.model_options.precision = options.device.precision;
  if (job.inputs.empty() && job.request_file.empty()) throw UsageError("name at least one image or folder");
  if (job.overwrite && !job.sidecar) throw UsageError("--overwrite is for --sidecar");
  if (!job.sidecar && (!job.prefix.empty() || !job.suffix.empty() || job.sidecar_extension != "txt")) {
    throw UsageError("--prefix, --suffix and --sidecar-extension are for --sidecar");
  }
  return options;
}

}  // namespace pumice::cli
