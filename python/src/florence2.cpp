#include <pumice/florence2.h>

#include <memory>
#include <utility>

#include "bindings.h"

namespace pumice::python {
namespace {

using florence2::Box;
using florence2::EncodedImage;
using florence2::Model;
using florence2::PreparedImage;
using florence2::Request;
using florence2::Result;
using florence2::ResultKind;
using Corners = std::array<float, 4>;
using Rings = std::vector<std::vector<float>>;

Box box_of(const Corners& corners) { return {corners[0], corners[1], corners[2], corners[3]}; }

// ---- Requests and results ----

std::vector<std::string> task_names() {
  std::vector<std::string> names;
  for (const florence2::Task task : florence2::all_tasks()) names.push_back(task_name(task));
  return names;
}

void set_task(Request& request, const std::string& name) {
  const std::optional<florence2::Task> task = florence2::find_task(name);
  if (!task) {
    std::string names;
    for (const std::string& known : task_names()) names += (names.empty() ? "" : ", ") + known;
    throw Error(ErrorKind::invalid_argument,
                "unknown task '" + name + "'. A fine-tune's own goes in prompt; the built-in ones are " + names);
  }
  request.task = *task;
}

void set_prompt(Request& request, const std::string& prompt) {
  request.prompt = prompt;
  request.task = florence2::task_in_prompt(prompt).value_or(request.task);
}

/// A `set_NAME` for each of pumice.florence2.Options.
void bind_request(nb::module_& module) {
  nb::class_<Request>(module, "Request")
      .def(nb::init<>())
      .def("task", [](const Request& request) { return task_name(request.task); })
      .def("set_task", set_task)
      .def("set_prompt", set_prompt)
      .def("set_text", [](Request& request, const std::string& text) { request.text = text; })
      .def("set_region", [](Request& request, const Corners& corners) { request.region = box_of(corners); })
      .def("set_beams", [](Request& request, int beams) { request.beams = beams; })
      .def("set_max_tokens", [](Request& request, int count) { request.max_tokens = count; })
      .def("set_no_repeat", [](Request& request, int size) { request.no_repeat = size; })
      .def("set_starts_with", [](Request& request, const std::string& text) { request.starts_with = text; })
      .def("set_temperature", [](Request& request, double value) { request.temperature = value; })
      .def("set_top_k", [](Request& request, int count) { request.top_k = count; })
      .def("set_top_p", [](Request& request, double value) { request.top_p = value; })
      .def("set_seed", [](Request& request, std::uint64_t seed) { request.seed = seed; })
      .def("set_repetition_penalty", [](Request& request, double value) { request.repetition_penalty = value; });
}

constexpr std::array kind_names = {"text", "boxes", "quads", "polygons"};

nb::dict fields_of(const Result& result) {
  nb::list boxes, quads, polygons, labels, scores;
  const auto add = [&](nb::list& list, const auto& shape, const auto& coordinates) {
    list.append(coordinates);
    labels.append(lenient_str(shape.label));
    scores.append(shape.score);
  };
  for (const auto& shape : result.boxes)
    add(boxes, shape, Corners{shape.box.x1, shape.box.y1, shape.box.x2, shape.box.y2});
  for (const auto& shape : result.quads) add(quads, shape, shape.corners);
  for (const auto& shape : result.polygons) add(polygons, shape, shape.rings);
  nb::dict fields;
  fields["kind"] = kind_names.at(static_cast<std::size_t>(result.kind));
  fields["text"] = lenient_str(result.text);
  fields["tokens"] = result.tokens;
  fields["truncated"] = result.truncated;
  fields["boxes"] = boxes;
  fields["quads"] = quads;
  fields["polygons"] = polygons;
  fields["labels"] = labels;
  fields["scores"] = scores;
  return fields;
}

/// From a pumice.florence2.Result, which its owner may have filtered.
Result result_from(nb::handle source) {
  Result result = {.text = nb::cast<std::string>(source.attr("text"))};
  for (std::size_t i = 0; i < kind_names.size(); ++i) {
    if (nb::cast<std::string>(source.attr("kind")) == kind_names[i]) result.kind = static_cast<ResultKind>(i);
  }
  const auto labels = nb::cast<std::vector<std::string>>(source.attr("labels"));
  auto label = labels.begin();  // The caller has counted them.
  for (const auto& box : nb::cast<std::vector<Corners>>(source.attr("boxes"))) {
    result.boxes.push_back({*label++, box_of(box)});
  }
  for (const auto& quad : nb::cast<std::vector<std::array<float, 8>>>(source.attr("quads"))) {
    result.quads.push_back({*label++, quad});
  }
  for (const auto& rings : nb::cast<std::vector<Rings>>(source.attr("polygons"))) {
    result.polygons.push_back({*label++, rings});
  }
  return result;
}

Image draw_results(const Image& image, const std::vector<std::pair<Request, nb::object>>& results,
                   const nb::bytes& font) {
  std::vector<florence2::Answer> answers;
  answers.reserve(results.size());
  for (const auto& [request, result] : results) answers.push_back({request, result_from(result)});
  const std::string font_file = string_of(font);
  const nb::gil_scoped_release released;
  return florence2::draw(image, answers, font_file);
}

// ---- The model ----

/// The model, and the sentences that its user should see.
nb::tuple open_model(const nb::bytes& name, const Device& device, const std::string& precision, const nb::bytes& lora,
                     const nb::bytes& tokenizer, const std::optional<std::pair<int, int>>& image_size) {
  florence2::ModelOptions options = {
      .precision = precision_named(precision), .lora = string_of(lora), .tokenizer = string_of(tokenizer)};
  if (image_size) options.image_size = {image_size->first, image_size->second};
  Signals signals;
  std::vector<std::string> notices;
  const hub::Options hub = {.on_progress = [&](const hub::Progress&) { return !signals.arrived(); },
                            .on_notice = [&](const std::string& text) { notices.push_back(text); }};
  Model model = signals.run([&, checkpoint = string_of(name)] {
    if (!options.tokenizer.empty()) options.tokenizer = florence2::locate_tokenizer(options.tokenizer, hub);
    return Model(florence2::locate(checkpoint, hub), device, options);
  });
  nb::list sentences;
  for (const std::string& notice : notices) sentences.append(lenient_str(notice));
  for (const std::string& notice : model.config().notices) sentences.append(lenient_str(notice));
  return nb::make_tuple(std::move(model), sentences);
}

/// The pixels have the model's size, and go to the device with no copy on the host.
EncodedImage encode_pixels(const Model& model, const Pixels& pixels) {
  const Shape shape(pixels.shape_ptr(), pixels.shape_ptr() + 3);
  return model.encode(PreparedImage{Tensor::wrap({DType::u8, shape}, pixels.data()), model.image_size()});
}

nb::dict run_request(const Model& model, const EncodedImage& image, Request request,
                     const std::optional<nb::callable>& on_token) {
  Signals signals;
  request.cancelled = [&] { return signals.arrived(); };
  if (on_token) {
    request.on_token = [&](int token, const std::string& text) {
      const nb::gil_scoped_acquire gil;
      if (gil.is_valid()) (*on_token)(token, lenient_str(text));
    };
  }
  return fields_of(signals.run([&] { return model.run(image, request); }));
}

nb::list score_texts(const Model& model, const EncodedImage& image, Request request,
                     const std::vector<std::string>& texts) {
  Signals signals;
  request.cancelled = [&] { return signals.arrived(); };
  nb::list candidates;
  for (const florence2::Candidate& candidate : signals.run([&] { return model.score(image, request, texts); })) {
    candidates.append(nb::make_tuple(candidate.text, candidate.tokens, candidate.log_likelihood));
  }
  return candidates;
}

class RequestStream {
 public:
  RequestStream(const Model& model, int batch) : stream_(std::make_unique<florence2::Stream>(model.stream(batch))) {}
  RequestStream(const RequestStream&) = delete;
  RequestStream& operator=(const RequestStream&) = delete;
  // It waits for the model, whose holder may be waiting for the GIL.
  ~RequestStream() {
    const nb::gil_scoped_release released;
    stream_.reset();
  }

  bool has_room() const { return stream_->has_room(); }
  std::int64_t add(const PreparedImage& image, const Request& request) {
    return stream_->add(stream_->encode(image), request);
  }

  /// Each id that ended, with its result's fields or its error.
  nb::list advance() {
    std::vector<Outcome<Result>> outcomes = (nb::gil_scoped_release(), stream_->advance());
    nb::list ended;
    for (Outcome<Result>& outcome : outcomes) {
      try {
        ended.append(nb::make_tuple(outcome.id(), fields_of(outcome.get())));
      } catch (const Error& error) {
        ended.append(nb::make_tuple(outcome.id(), python_error_for(error)));
      }
    }
    return ended;
  }

 private:
  std::unique_ptr<florence2::Stream> stream_;
};

}  // namespace

void bind_florence2(nb::module_& module) {
  module.attr("default_model") = florence2::default_model;
  module.def("task_names", task_names);
  bind_request(module);
  nb::class_<PreparedImage>(module, "PreparedImage");  // NOLINT(bugprone-unused-raii)
  nb::class_<EncodedImage>(module, "EncodedImage").def("size", [](const EncodedImage& image) {
    return std::pair(image.size().width, image.size().height);
  });
  nb::class_<Model>(module, "Model")
      .def("image_size",
           [](const Model& model) { return std::pair(model.image_size().width, model.image_size().height); })
      .def("default_batch", &Model::default_batch)
      .def("prepare", &Model::prepare, WithoutGil())
      .def("encode", nb::overload_cast<const PreparedImage&>(&Model::encode, nb::const_), WithoutGil())
      .def("encode_pixels", encode_pixels, WithoutGil())
      .def("run", run_request)
      .def("score", score_texts);
  nb::class_<RequestStream>(module, "Stream")
      .def(nb::init<const Model&, int>())
      .def("has_room", &RequestStream::has_room, WithoutGil())
      .def("add", &RequestStream::add, WithoutGil())
      .def("advance", &RequestStream::advance);
  module.def("open_model", open_model);
  module.def("draw", draw_results);
}

}  // namespace pumice::python
