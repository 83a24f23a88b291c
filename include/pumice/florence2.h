#pragma once

// Florence-2: captions, detection, grounding, segmentation and OCR. docs/florence2.md explains it.

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <pumice/hub.h>
#include <pumice/image.h>
#include <pumice/pumice.h>
#include <pumice/search.h>

namespace pumice::florence2 {

namespace detail {
struct ImageFeatures;
struct ModelData;
struct StreamData;
}  // namespace detail

// ---- Checkpoints ----

struct Size {
  int width = 0;
  int height = 0;
  bool operator==(const Size&) const = default;
};

/// One stage of the vision tower: a strided convolution, then `depth` pairs of window and channel blocks.
struct VisionStage {
  int width = 0;
  int depth = 0;
  int heads = 0;
  int groups = 0;
  int kernel = 0;
  int stride = 0;
  int padding = 0;
  bool norm_first = false;  ///< Whether its norm comes before the convolution.
};

/// The text encoder or decoder.
struct TextStack {
  int layers = 0;
  int heads = 0;
  int ffn_width = 0;
};

/// What a checkpoint's JSON files say. The sizes of the token and position tables come from the weights.
struct Config {
  std::vector<VisionStage> stages = {};
  int window = 12;
  int text_width = 0;
  TextStack encoder = {};
  TextStack decoder = {};
  bool scale_embedding = false;
  SearchConfig search = {};
  Size image_size = {768, 768};
  /// For samples divided by 255. Another `rescale_factor` is folded into both.
  std::array<float, 3> pixel_mean = {0.485F, 0.456F, 0.406F};
  std::array<float, 3> pixel_deviation = {0.229F, 0.224F, 0.225F};
  /// Phrases whose boxes grounding drops.
  std::vector<std::string> banned_phrases = {};
  /// A sentence for each setting that would change the answers, and is not applied. Show them to the user.
  /// `Model::config` has the adapter's too.
  std::vector<std::string> notices = {};
};

inline constexpr const char* default_model = "microsoft/Florence-2-base";

/// Fetches "owner/name[/subfolder][@revision]" into the Hugging Face cache and returns its folder.
/// When the hub refuses `default_model`, "florence-community/Florence-2-base" is tried too.
PUMICE_API std::string download(const std::string& name = default_model, const hub::Options& options = {});
/// The same for the tokenizer's files alone.
PUMICE_API std::string download_tokenizer(const std::string& name = default_model, const hub::Options& options = {});
/// `name` itself if it is on this machine; otherwise as the two above. A mistyped path is not taken for a hub name.
PUMICE_API std::string locate(const std::string& name = default_model, const hub::Options& options = {});
PUMICE_API std::string locate_tokenizer(const std::string& name, const hub::Options& options = {});

/// These read a checkpoint folder in Microsoft's layout or transformers'.
PUMICE_API Config load_config(const std::string& folder);
/// `lora` is the folder of a PEFT adapter to merge, or empty.
PUMICE_API std::shared_ptr<const WeightSource> open_weights(const std::string& folder, const std::string& lora = {});

// ---- Graphs ----
// They are f32, and their params have the names that `weights` uses.

/// "pixel" [batch, 3, height, width], already normalised, to "image_features" [batch, image tokens, text width].
PUMICE_API Graph vision_graph(const Config& config, const WeightSource& weights, int batch, Size size);
/// "inputs_embeds" [batch, length, text width] to "encoder_hidden" of the same shape.
PUMICE_API Graph encoder_graph(const Config& config, const WeightSource& weights, int batch, int length);
/// "decoder_inputs_embeds" [batch, length, text width] and "encoder_hidden" [batch, encoder_length, text width] to
/// "hidden" [batch, length, text width]. It is causal, so trailing padding changes nothing.
PUMICE_API Graph decoder_graph(const Config& config, const WeightSource& weights, int batch, int length,
                               int encoder_length);

// ---- Tasks ----

enum class Task {
  caption,
  detailed_caption,
  more_detailed_caption,
  ocr,
  ocr_regions,         ///< Gives quads.
  detect,              ///< Gives boxes.
  dense_captions,      ///< Gives boxes.
  proposals,           ///< Gives boxes without labels.
  ground,              ///< Takes a caption, and gives boxes for its phrases.
  segment,             ///< Takes a description, and gives polygons.
  segment_region,      ///< Takes a region, and gives polygons.
  find,                ///< Takes a description, and gives boxes or polygons.
  region_category,     ///< Takes a region.
  region_description,  ///< Takes a region.
  region_ocr,          ///< Takes a region.
};

enum class TaskInput { none, text, region };

PUMICE_API std::vector<Task> all_tasks();
PUMICE_API std::string task_name(Task task);  ///< "detect", "dense-captions"
PUMICE_API std::string task_tag(Task task);   ///< "<OD>", as on the model card
PUMICE_API TaskInput task_input(Task task);
/// By its name or its tag, in any case, with or without the angle brackets.
PUMICE_API std::optional<Task> find_task(std::string_view name);
/// The task whose tag a free-form prompt uses, as "<OD>" and "<OPEN_VOCABULARY_DETECTION>a car" do. Case matters.
PUMICE_API std::optional<Task> task_in_prompt(std::string_view prompt);

/// Coordinates are pixels of the image as it was given. The model's corners are not sorted.
struct Box {
  float x1 = 0;
  float y1 = 0;
  float x2 = 0;
  float y2 = 0;
  bool operator==(const Box&) const = default;
};

struct Request {
  Task task = Task::caption;
  /// For a task that takes text.
  std::string text = {};
  /// For a task that takes a region.
  std::optional<Box> region = {};
  /// A free-form prompt. A task's tag in it is expanded, and any other is tokenised as written.
  /// `task` then says only how the answer is read.
  std::optional<std::string> prompt = {};
  /// The checkpoint's when absent.
  std::optional<int> beams = {};
  /// Counts every token but the start token. The end of the position table is a limit too.
  int max_tokens = 1024;
  /// The size of the n-grams that may not repeat: 0 for no ban, the checkpoint's when absent.
  std::optional<int> no_repeat = {};
  /// Gets each token after the start token once it is certain, with the whole characters that it completes.
  /// It runs on the calling thread, and must not use the model.
  std::function<void(int token, const std::string& text)> on_token = {};
  /// Asked between steps. True ends the whole call with an error of kind `cancelled`; in a stream, this request alone.
  std::function<bool()> cancelled = {};
  /// The answer is forced to begin with this text, trimmed.
  std::string starts_with = {};
  /// Any of these three samples, with one beam; see `Sampling`. The others are then the checkpoint's, if it samples.
  std::optional<double> temperature = {};
  std::optional<int> top_k = {};
  std::optional<double> top_p = {};
  /// For sampling. A random one when absent.
  std::optional<std::uint64_t> seed = {};
  /// The checkpoint's when absent.
  std::optional<double> repetition_penalty = {};
};

/// A score is the geometric mean of the probabilities of a shape's coordinates.
struct LabelledBox {
  std::string label;
  Box box;
  float score = 0;
};

struct LabelledQuad {
  std::string label;
  std::array<float, 8> corners = {};  ///< x, y, x, y, ...
  float score = 0;
};

struct LabelledPolygon {
  std::string label;
  std::vector<std::vector<float>> rings;  ///< Each is x, y, x, y, ...
  float score = 0;
};

enum class ResultKind { text, boxes, quads, polygons };

struct Result {
  /// Which list of shapes the task fills. It may still be empty.
  ResultKind kind = ResultKind::text;
  /// Trimmed, without <s>, </s> or <pad>, and with its location tokens.
  std::string text;
  /// What transformers' `generate` returns, from the start token on.
  std::vector<int> tokens;
  /// Whether the token limit forced the end.
  bool truncated = false;
  std::vector<LabelledBox> boxes;
  std::vector<LabelledQuad> quads;
  std::vector<LabelledPolygon> polygons;
};

struct Candidate {
  std::string text;
  /// <s>, the text and </s>.
  std::vector<int> tokens;
  /// The sum of their natural log-probabilities, with no bans.
  double log_likelihood = 0;
};

// ---- The model ----

/// An image stretched to a model's input size, in host memory.
struct PreparedImage {
  Tensor pixels;  ///< u8 [height, width, 3]
  Size original;  ///< What coordinates refer to.
};

/// The vision tower's output for one image. It stays on the device, and copies share it.
class PUMICE_API EncodedImage {
 public:
  /// Of the original image.
  Size size() const { return size_; }

 private:
  friend class Model;
  friend class Stream;
  EncodedImage(const detail::ModelData& model, const PreparedImage& image);
  const std::shared_ptr<detail::ImageFeatures>& features() const;

  std::shared_ptr<detail::ImageFeatures> features_;
  Size size_;
};

struct ModelOptions {
  Precision precision = Precision::automatic;
  /// The folder of a PEFT adapter, or empty.
  std::string lora = {};
  /// The size that images are stretched to; the checkpoint's when absent.
  std::optional<Size> image_size = {};
  /// How many images the vision tower takes at once. 0 suits the device and the image size.
  int vision_batch = 0;
  /// A tokenizer's folder or file, to use in place of the checkpoint's or the adapter's; or empty.
  std::string tokenizer = {};
};

/// Requests that enter and leave a running batch, for one thread at a time. It keeps its model alive.
/// An error in a request, or from its `on_token`, is that request's alone. A failure of the device is thrown by `add`
/// or `advance`, and leaves the stream empty.
class PUMICE_API Stream {
 public:
  Stream(Stream&&) noexcept;
  Stream& operator=(Stream&&) noexcept;
  ~Stream();

  /// As `Model::encode`, but the vision tower runs later, on several images at once. The pixels must not change.
  EncodedImage encode(const PreparedImage& image) const;
  /// Returns the request's id: 0, then 1, and so on. Throws if the request is wrong.
  std::int64_t add(const EncodedImage& image, const Request& request = {});
  /// Whether another request would keep the device busier. `add` takes one in any case.
  bool has_room() const;
  /// Whether every request has had its outcome.
  bool empty() const;
  /// Runs a few steps, with the requests added so far, and returns those that ended. Callbacks run inside it.
  std::vector<Outcome<Result>> advance();

 private:
  friend class Model;
  explicit Stream(std::unique_ptr<detail::StreamData> data);
  std::unique_ptr<detail::StreamData> data_;
};

/// A checkpoint on a device. Any thread may call it: `prepare` runs in parallel, and the rest take turns.
/// Graphs are compiled when first needed, and the latest few are kept.
class PUMICE_API Model {
 public:
  Model(const std::string& folder, const Device& device, const ModelOptions& options = {});
  Model(Model&&) noexcept;
  Model& operator=(Model&&) noexcept;
  ~Model();

  const Config& config() const;
  Size image_size() const;
  /// How many images to pass at once for the best rate on this device.
  int default_batch() const;
  /// Compiles, in parallel, what `request` on `batch` images needs, and throws if the request is wrong. Optional.
  void preload(const Request& request = {}, int batch = 1) const;

  /// Resizes as Pillow does, on the calling thread and without the device.
  PreparedImage prepare(const Image& image) const;
  /// Runs the vision tower. The result serves any number of requests.
  EncodedImage encode(const Image& image) const;
  EncodedImage encode(const PreparedImage& image) const;
  std::vector<EncodedImage> encode(const std::vector<PreparedImage>& images) const;

  Result run(const EncodedImage& image, const Request& request = {}) const;
  /// One result for each image, as if it ran alone.
  std::vector<Result> run(const std::vector<EncodedImage>& images, const Request& request = {}) const;
  /// The same with a request for each image. An image may appear more than once.
  std::vector<Result> run_each(const std::vector<EncodedImage>& images, const std::vector<Request>& requests) const;
  /// Runs `batch` requests at once. With 0 that number follows the demand, up to `default_batch`.
  Stream stream(int batch = 0) const;

  /// How likely each text is as the answer to `request`, in the order given.
  std::vector<Candidate> score(const EncodedImage& image, const Request& request,
                               const std::vector<std::string>& texts) const;

 private:
  std::shared_ptr<detail::ModelData> data_;
};

// ---- Drawing ----

/// A request with its result, or with the candidates that were scored for it.
struct Answer {
  Request request = {};
  Result result = {};
  std::vector<Candidate> candidates = {};
};

/// A copy of `image` with the answers' masks, outlines and labels on it, and those that are only text along its foot.
/// `font` is a font file to try before the system's, or empty.
PUMICE_API Image draw(const Image& image, const std::vector<Answer>& answers, const std::string& font = {});

}  // namespace pumice::florence2
