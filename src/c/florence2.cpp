#include <pumice/florence2.h>

#include <deque>
#include <optional>
#include <utility>

#include "c/boundary.h"

struct pumice_florence2 {
  pumice::florence2::Model model;
  std::string notices;
};

struct pumice_encoded_image {
  pumice::florence2::EncodedImage image;
};

/// `shapes` points into the rest, so it is never copied or moved.
struct pumice_result {
  explicit pumice_result(pumice::florence2::Result result) : answer(std::move(result)), tokens(answer.tokens) {
    for (const auto& [label, box, score] : answer.boxes) {
      add(PUMICE_BOX, label, score, {{box.x1, box.y1, box.x2, box.y2}});
    }
    for (const auto& [label, corners, score] : answer.quads) {
      add(PUMICE_QUAD, label, score, {std::vector(corners.begin(), corners.end())});
    }
    for (const auto& polygon : answer.polygons) add(PUMICE_POLYGON, polygon.label, polygon.score, polygon.rings);
  }
  pumice_result(const pumice_result&) = delete;
  pumice_result& operator=(const pumice_result&) = delete;

  void add(int32_t kind, const std::string& label, float score, const std::vector<std::vector<float>>& outline) {
    std::vector<pumice_ring>& own = rings.emplace_back();
    for (const std::vector<float>& ring : outline) own.push_back({coordinates.emplace_back(ring).data(), ring.size()});
    shapes.push_back({kind, score, label.c_str(), own.data(), own.size()});
  }

  pumice::florence2::Result answer;
  std::vector<int32_t> tokens;
  std::vector<pumice_shape> shapes;
  std::deque<std::vector<pumice_ring>> rings;
  std::deque<std::vector<float>> coordinates;
};

namespace pumice::c {
namespace {

pumice_florence2 open_florence2(const std::string& name, const Device& device, const pumice_florence2_options& given) {
  std::string notices;
  const auto note = [&](const std::string& notice) { notices += notice + '\n'; };
  const hub::Options hub = {.on_notice = note};
  florence2::ModelOptions options = {.precision = precision_named(text_or(given.precision, "auto")),
                                     .lora = text_or(given.lora),
                                     .tokenizer = text_or(given.tokenizer)};
  if (!options.tokenizer.empty()) options.tokenizer = florence2::locate_tokenizer(options.tokenizer, hub);
  florence2::Model model(florence2::locate(name, hub), device, options);
  for (const std::string& notice : model.config().notices) note(notice);
  return {std::move(model), notices};
}

template <class T>
std::optional<T> optional_at(const T* value) {
  return value != nullptr ? std::optional(*value) : std::nullopt;
}

florence2::Request request_of(const pumice_request& given) {
  florence2::Request request = {.text = text_or(given.text),
                                .no_repeat = optional_at(given.no_repeat),
                                .starts_with = text_or(given.starts_with),
                                .temperature = optional_at(given.temperature),
                                .top_k = optional_at(given.top_k),
                                .top_p = optional_at(given.top_p),
                                .seed = optional_at(given.seed),
                                .repetition_penalty = optional_at(given.repetition_penalty)};
  if (given.prompt != nullptr) {
    request.prompt = given.prompt;
    request.task = florence2::task_in_prompt(given.prompt).value_or(request.task);
  }
  if (given.task != nullptr) {
    const std::optional<florence2::Task> task = florence2::find_task(given.task);
    if (!task) fail(ErrorKind::invalid_argument, "unknown task '{}'. A fine-tune's own goes in prompt", given.task);
    request.task = *task;
  }
  if (const float* corners = given.region) request.region = {corners[0], corners[1], corners[2], corners[3]};
  if (given.beams != 0) request.beams = given.beams;
  if (given.max_tokens != 0) request.max_tokens = given.max_tokens;
  if (given.on_token != nullptr) {
    request.on_token = [given](int token, const std::string& text) {
      given.on_token(given.context, token, text.c_str());
    };
  }
  if (given.cancelled != nullptr) request.cancelled = [given] { return given.cancelled(given.context) != 0; };
  return request;
}

}  // namespace
}  // namespace pumice::c

namespace c = pumice::c;

pumice_status pumice_florence2_open(const char* name, const pumice_device* device,
                                    const pumice_florence2_options* options, pumice_florence2** model) {
  return c::create(model, [&] {
    return c::open_florence2(c::required(name, "name"), c::required(device, "device")->device,
                             c::read_options(options));
  });
}

const char* pumice_florence2_notices(const pumice_florence2* model) {
  return model != nullptr ? model->notices.c_str() : "";
}

pumice_status pumice_florence2_encode(const pumice_florence2* model, const pumice_image* image,
                                      pumice_encoded_image** encoded) {
  return c::create(encoded, [&] {
    return pumice_encoded_image{c::required(model, "model")->model.encode(c::required(image, "image")->image)};
  });
}

pumice_status pumice_florence2_run(const pumice_florence2* model, const pumice_encoded_image* image,
                                   const pumice_request* request, pumice_result** result) {
  return c::create(result, [&] {
    return c::required(model, "model")
        ->model.run(c::required(image, "image")->image, c::request_of(c::read_options(request)));
  });
}

void pumice_florence2_free(pumice_florence2* model) { delete model; }
void pumice_encoded_image_free(pumice_encoded_image* image) { delete image; }

const char* pumice_result_text(const pumice_result* result) {
  return result != nullptr ? result->answer.text.c_str() : "";
}

const int32_t* pumice_result_tokens(const pumice_result* result, size_t* count) {
  return c::list_of(result, &pumice_result::tokens, count);
}

const pumice_shape* pumice_result_shapes(const pumice_result* result, size_t* count) {
  return c::list_of(result, &pumice_result::shapes, count);
}

int32_t pumice_result_truncated(const pumice_result* result) {
  return result != nullptr && result->answer.truncated ? 1 : 0;
}

void pumice_result_free(pumice_result* result) { delete result; }
