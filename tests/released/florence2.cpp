#include <pumice/florence2.h>
#include <pumice/tokenizer.h>

#include <filesystem>
#include <fstream>
#include <functional>
#include <iterator>
#include <type_traits>
#include <utility>

#include "expect.h"

namespace released {
namespace {

namespace f2 = pm::florence2;

const std::string miniature = "assets/miniature";

CHECK(images) {
  constexpr pm::ImageOptions limits{5, false}, named{.max_pixels = 5, .apply_orientation = false};
  static_assert(limits.max_pixels == named.max_pixels && !limits.apply_orientation);
  using Format = pm::PixelFormat;
  const std::array<std::uint8_t, 4> pixel = {1, 2, 3, 4};
  std::string reds;
  for (const Format format : {Format::rgb, Format::bgr, Format::rgba, Format::bgra, Format::argb, Format::abgr,
                              Format::grey, Format::grey_alpha}) {
    reds += std::to_string(pm::Image::from_pixels(pixel.data(), 1, 1, format, 4).pixels()[0]);
  }
  EXPECT(reds == "13132411" && pm::Image::from_pixels(pixel.data(), 1, 1).pixels()[2] == 3 && pm::Image().empty());

  pm::Image image(1, 1);
  image.mutable_pixels()[1] = 200;
  const std::string path = scratch + "/green.png";
  pm::save_png(path, pm::resize(image, 3, 2));
  EXPECT(pm::load_image(path).width() == 3 && std::invoke(pm::load_image, path, pm::ImageOptions()).height() == 2);
  std::ifstream file(path, std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  EXPECT(pm::decode_image(bytes.data(), bytes.size()).pixels()[16] == 200);
  EXPECT(error_of([&] { pm::decode_image(bytes.data(), bytes.size(), limits); }) == pm::ErrorKind::invalid_file);
}

CHECK(tokenizers) {
  const pm::Tokenizer tokenizer(miniature, f2::special_tokens());
  const std::vector<std::int32_t> ids = tokenizer.encode("a square</s>");
  EXPECT(tokenizer.decode(ids) == "a square</s>" && tokenizer.find("</s>") == ids.back());
  EXPECT(tokenizer.bytes(2) == "</s>" && tokenizer.is_special(2) && f2::special_tokens().size() == 1024);
  EXPECT(pm::Tokenizer(miniature + "/tokenizer.json").size() == tokenizer.size());
}

CHECK(the_hubs_cache) {
  const std::string commit(40, 'a'), snapshot = scratch + "/models--owner--name/snapshots/" + commit;
  std::filesystem::create_directories(snapshot);
  std::filesystem::copy(miniature, snapshot);
  const auto on_progress = [](const pm::hub::Progress&) { return true; };
  const auto on_notice = [](const std::string&) {};
  const std::string nowhere = "http://hub.invalid";
  for (const pm::hub::Options& options : {pm::hub::Options{on_progress, on_notice, scratch, nowhere, "secret", true},
                                          pm::hub::Options{.on_progress = on_progress,
                                          .on_notice = on_notice,
                                          .cache_folder = scratch,
                                          .endpoint = nowhere,
                                          .token = "secret",
                                          .offline = true}}) {
    EXPECT(options.on_progress({}) && options.on_notice && options.endpoint == nowhere && options.token == "secret" &&
           options.offline);
    const std::string folder = f2::download("owner/name@" + commit, options);
    EXPECT(std::filesystem::equivalent(folder, snapshot));
    EXPECT(pm::hub::download("owner/name@" + commit, {{"config.json"}, {"absent"}, true}, options) == folder);
    const pm::hub::Files absent{.required = {"absent"}, .optional = {}, .weights = false};
    EXPECT(error_of([&] { pm::hub::download("owner/name@" + commit, absent, options); }).has_value());
  }
  const pm::hub::Progress progress{"file", 1, 2}, named{.file = "file", .done_bytes = 1, .total_bytes = 2};
  EXPECT(progress.file == named.file && progress.done_bytes == named.done_bytes && progress.total_bytes == 2);
  static_assert(std::is_same_v<decltype(f2::download() + f2::download("") + pm::hub::download("", {})), std::string>);
  static_assert(std::string_view(f2::default_model) == "microsoft/Florence-2-base");
}

CHECK(configs) {
  using pm::EarlyStopping;
  const pm::SearchConfig search{2, 3, EarlyStopping::never, 0.5, 4, 5, 6, 7, 8, 9};
  EXPECT(search == pm::SearchConfig{.beams = 2,
                                    .no_repeat = 3,
                                    .early_stopping = EarlyStopping::never,
                                    .length_penalty = 0.5,
                                    .min_length = 4,
                                    .start_token = 5,
                                    .begin_token = 6,
                                    .end_token = 7,
                                    .forced_first_token = 8,
                                    .forced_last_token = 9});
  EXPECT(pm::SearchConfig().early_stopping == EarlyStopping::heuristic);
  constexpr f2::VisionStage named_stage{
      .width = 1, .depth = 2, .heads = 3, .groups = 4, .kernel = 5, .stride = 6, .padding = 7, .norm_first = true};
  for (const f2::Config& config : {f2::Config{{{1, 2, 3, 4, 5, 6, 7, true}},
                                              8,
                                              9,
                                              {1, 2, 3},
                                              {4, 5, 6},
                                              true,
                                              search,
                                              {7, 8},
                                              {1, 2, 3},
                                              {4, 5, 6},
                                              {"it"}},
                                   f2::Config{.stages = {named_stage},
                                   .window = 8,
                                   .text_width = 9,
                                   .encoder = f2::TextStack{.layers = 1, .heads = 2, .ffn_width = 3},
                                   .decoder = {4, 5, 6},
                                   .scale_embedding = true,
                                   .search = search,
                                   .image_size = {.width = 7, .height = 8},
                                   .pixel_mean = {1, 2, 3},
                                   .pixel_deviation = {4, 5, 6},
                                   .banned_phrases = {"it"}}}) {
    const f2::VisionStage& stage = config.stages[0];
    EXPECT(stage.width == 1 && stage.depth == 2 && stage.heads == 3 && stage.groups == 4 && stage.kernel == 5);
    EXPECT(stage.stride == 6 && stage.padding == 7 && stage.norm_first && config.window == 8 && config.text_width == 9);
    EXPECT(config.encoder.layers == 1 && config.encoder.heads == 2 && config.decoder.ffn_width == 6);
    EXPECT(config.scale_embedding && config.search == search && config.image_size == f2::Size{7, 8});
    EXPECT(config.pixel_mean[0] == 1 && config.pixel_deviation[0] == 4 && config.banned_phrases[0] == "it");
  }

  const f2::Config config = f2::load_config(miniature);
  EXPECT(config.search.early_stopping == EarlyStopping::immediate && config.text_width == 128);
  const std::shared_ptr<const pm::WeightSource> weights = f2::open_weights(miniature);
  EXPECT(!f2::open_weights(miniature, "tests/data/florence2/lora/plain")->names().empty());
  const auto names = [](const pm::Graph& graph) {
    std::string text;
    for (const pm::NamedValue& input : graph.inputs()) text += input.name + " ";
    return text + graph.outputs().at(0).name;
  };
  EXPECT(names(f2::vision_graph(config, *weights, 1, {64, 64})) == "pixel image_features");
  EXPECT(names(f2::encoder_graph(config, *weights, 1, 4)) == "inputs_embeds encoder_hidden");
  EXPECT(names(f2::decoder_graph(config, *weights, 1, 2, 4)) == "decoder_inputs_embeds encoder_hidden hidden");
}

CHECK(tasks) {
  using f2::Task;
  std::string names;
  std::size_t number = 0;
  for (const Task task :
       {Task::caption, Task::detailed_caption, Task::more_detailed_caption, Task::ocr, Task::ocr_regions, Task::detect,
        Task::dense_captions, Task::proposals, Task::ground, Task::segment, Task::segment_region, Task::find,
        Task::region_category, Task::region_description, Task::region_ocr}) {
    EXPECT(f2::all_tasks().at(number++) == task && f2::find_task(f2::task_tag(task)) == task);
    names += f2::task_name(task) + " ";
  }
  EXPECT(names ==
         "caption detailed-caption more-detailed-caption ocr ocr-regions detect dense-captions proposals ground "
         "segment segment-region find region-category region-description region-ocr ");
  EXPECT(f2::task_input(Task::ocr) == f2::TaskInput::none && f2::task_input(Task::find) == f2::TaskInput::text);
  EXPECT(f2::task_input(Task::region_ocr) == f2::TaskInput::region);
}

CHECK(requests_and_results) {
  constexpr f2::Box box{1, 2, 3, 4};
  static_assert(box == f2::Box{.x1 = 1, .y1 = 2, .x2 = 3, .y2 = 4});
  const auto on_token = [](int, const std::string&) {};
  const auto cancelled = [] { return true; };
  for (const f2::Request& request : {f2::Request{f2::Task::find, "text", box, "prompt", 2, 3, 4, on_token, cancelled},
                                     f2::Request{.task = f2::Task::find,
                                     .text = "text",
                                     .region = box,
                                     .prompt = "prompt",
                                     .beams = 2,
                                     .max_tokens = 3,
                                     .no_repeat = 4,
                                     .on_token = on_token,
                                     .cancelled = cancelled}}) {
    EXPECT(request.task == f2::Task::find && request.text == "text" && request.region == box &&
           request.prompt == "prompt");
    EXPECT(request.beams == 2 && request.max_tokens == 3 && request.no_repeat == 4 && request.on_token &&
           request.cancelled());
  }
  for (const f2::Result& result :
       {f2::Result{
            f2::ResultKind::quads, "text", {1}, true, {{"box", box, 1}}, {{"quad", {5}, 2}}, {{"ring", {{6, 7}}, 3}}},
        f2::Result{.kind = f2::ResultKind::quads,
        .text = "text",
        .tokens = {1},
        .truncated = true,
        .boxes = {f2::LabelledBox{.label = "box", .box = box, .score = 1}},
        .quads = {f2::LabelledQuad{.label = "quad", .corners = {5}, .score = 2}},
        .polygons = {f2::LabelledPolygon{.label = "ring", .rings = {{6, 7}}, .score = 3}}}}) {
    EXPECT(result.kind != f2::ResultKind::polygons && result.text == "text" && result.tokens[0] == 1 &&
           result.truncated);
    EXPECT(result.boxes[0].box == box && result.quads[0].corners[0] == 5 && result.polygons[0].rings[0][1] == 7);
    EXPECT(result.boxes[0].score == 1 && result.quads[0].score == 2 && result.polygons[0].score == 3);
  }
  const f2::Candidate candidate{"text", {1}, -2}, named{.text = "text", .tokens = {1}, .log_likelihood = -2};
  EXPECT(candidate.text == named.text && candidate.tokens == named.tokens && candidate.log_likelihood == -2);
  for (const f2::ModelOptions& options :
       {f2::ModelOptions{pm::Precision::int8, "lora", f2::Size{1, 2}, 3},
        f2::ModelOptions{
            .precision = pm::Precision::int8, .lora = "lora", .image_size = f2::Size{1, 2}, .vision_batch = 3}}) {
    EXPECT(options.precision == pm::Precision::int8 && options.lora == "lora" && options.image_size->height == 2 &&
           options.vision_batch == 3);
  }
}

CHECK(the_model) {
  const std::string caption = "A red square, a blue triangle and a green diamond.";
  const pm::Device device = pm::Device::open("cpu", {.threads = 1});
  f2::Model first(miniature, device);
  f2::Model model(std::move(first));
  model = f2::Model(miniature, device, {.precision = pm::Precision::f32});
  model.preload();
  model.preload({}, 1);
  EXPECT(model.image_size() == model.config().image_size && model.default_batch() >= 1);

  const pm::Image scene = pm::load_image("assets/scene.png");
  const f2::PreparedImage prepared = model.prepare(scene);
  const f2::EncodedImage image = model.encode(scene);
  EXPECT(model.encode(f2::PreparedImage{prepared.pixels, {5, 6}}).size() == f2::Size{5, 6});
  const std::vector<f2::EncodedImage> images =
      model.encode(std::vector{f2::PreparedImage{.pixels = prepared.pixels, .original = prepared.original}});
  EXPECT(model.run(image).text == caption && model.run(images).at(0).kind == f2::ResultKind::text);
  EXPECT(model.run(images, {.max_tokens = 3}).at(0).truncated);
  std::string streamed;
  model.run(image, {.on_token = [&](int, const std::string& text) { streamed += text; }});
  EXPECT(mentions(streamed, caption));
  EXPECT(error_of([&] { model.run(image, {.cancelled = [] { return true; }}); }) == pm::ErrorKind::cancelled);
  const f2::Result found = model.run_each({image}, {{f2::Task::detect}}).at(0);
  EXPECT(found.kind == f2::ResultKind::boxes && found.boxes.size() == 3 && found.boxes[0].label == "square");
  const std::vector<f2::Candidate> scored = model.score(image, {}, {caption, "STOP"});
  EXPECT(scored.at(0).log_likelihood > scored.at(1).log_likelihood);
}

}  // namespace
}  // namespace released
