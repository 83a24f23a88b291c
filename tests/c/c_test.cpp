// Through <pumice/c.h> alone. tests/package/check builds the example with a C compiler.

#include <pumice/c.h>

#include <cstddef>
#include <cstring>
#include <fstream>
#include <iterator>
#include <memory>
#include <string>
#include <vector>

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

namespace {

template <class Handle>
using Owned = std::unique_ptr<Handle, void (*)(Handle*)>;

template <class Handle, class Make, class... Arguments>
Owned<Handle> made(void (*release)(Handle*), Make make, Arguments... arguments) {
  Handle* handle = nullptr;
  EXPECT_EQ(make(arguments..., &handle), PUMICE_OK) << pumice_last_error();
  return {handle, release};
}

void expect_failure(pumice_status found, pumice_status status, const char* message) {
  EXPECT_EQ(found, status);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, message, pumice_last_error());
}

std::string file_bytes(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

Owned<pumice_device> open_cpu() { return made(pumice_device_free, pumice_device_open, "cpu", nullptr); }

constexpr const char* demo_scene = "tests/data/florence2/scenes/demo.png";
constexpr const char* demo_caption = "A red square, a blue triangle and a green diamond.";

/// The device and the image are freed before the model is used.
struct CFlorence2 : testing::Test {
  Owned<pumice_encoded_image> encode(const Owned<pumice_image>& picture) const {
    return made(pumice_encoded_image_free, pumice_florence2_encode, model.get(), picture.get());
  }
  Owned<pumice_result> run(const pumice_request* request) const {
    return made(pumice_result_free, pumice_florence2_run, model.get(), image.get(), request);
  }
  pumice_status status_of(const void* request) const {
    pumice_result* result = nullptr;
    const pumice_status status =
        pumice_florence2_run(model.get(), image.get(), static_cast<const pumice_request*>(request), &result);
    pumice_result_free(result);
    return status;
  }

  Owned<pumice_florence2> model =
      made(pumice_florence2_free, pumice_florence2_open, "assets/miniature", open_cpu().get(), nullptr);
  Owned<pumice_encoded_image> image = encode(made(pumice_image_free, pumice_image_load, demo_scene, nullptr));
};

/// transformers truncates its coordinates.
void expect_shapes(const pumice_result* result, const nlohmann::json& expected) {
  const int kind = expected.contains("bboxes")       ? PUMICE_BOX
                   : expected.contains("quad_boxes") ? PUMICE_QUAD
                                                     : PUMICE_POLYGON;
  const char* const key = kind == PUMICE_BOX ? "bboxes" : kind == PUMICE_QUAD ? "quad_boxes" : "polygons";
  std::size_t count = 0;
  const pumice_shape* shapes = pumice_result_shapes(result, &count);
  ASSERT_EQ(count, expected.contains(key) ? expected[key].size() : 0);
  for (std::size_t i = 0; i < count; ++i) {
    EXPECT_EQ(shapes[i].kind, kind);
    EXPECT_EQ(shapes[i].label, expected["labels"][i].get<std::string>());
    std::vector<std::vector<int>> rings;
    for (std::size_t j = 0; j < shapes[i].ring_count; ++j) {
      const pumice_ring& ring = shapes[i].rings[j];
      rings.emplace_back(ring.coordinates, ring.coordinates + ring.count);
    }
    EXPECT_EQ(kind == PUMICE_POLYGON ? nlohmann::json(rings) : nlohmann::json(rings.at(0)), expected[key][i]);
  }
}

TEST_F(CFlorence2, AnswersAsTransformers) {
  const auto golden = nlohmann::json::parse(file_bytes("tests/data/florence2/golden.json"));
  int checked = 0;
  for (const nlohmann::json& expected : golden["cases"]) {
    if (expected["image"] != "scenes/demo.png" || expected["beams"] != 1) continue;
    const std::string task = expected.value("task", ""), text = expected.value("input_text", "");
    const std::string prompt = expected["prompt"];
    const auto region = expected.value("region", std::vector<float>());
    const int32_t no_repeat = expected["no_repeat"];
    const pumice_request request = {.size = sizeof request,
                                    .task = task.empty() ? nullptr : task.c_str(),
                                    .text = text.c_str(),
                                    .region = region.empty() ? nullptr : region.data(),
                                    .prompt = task.empty() ? prompt.c_str() : nullptr,
                                    .beams = 1,
                                    .max_tokens = expected["max_tokens"],
                                    .no_repeat = &no_repeat};
    SCOPED_TRACE(prompt);
    const Owned<pumice_result> result = run(&request);
    std::size_t count = 0;
    const int32_t* tokens = pumice_result_tokens(result.get(), &count);
    EXPECT_EQ(std::vector(tokens, tokens + count), expected["tokens"].get<std::vector<int32_t>>());
    EXPECT_EQ(pumice_result_text(result.get()), expected["text"].get<std::string>());
    EXPECT_EQ(pumice_result_truncated(result.get()) == 1, expected["truncated"].get<bool>());
    expect_shapes(result.get(), expected);
    ++checked;
  }
  EXPECT_GE(checked, 15);
}

TEST_F(CFlorence2, TakesBytesAndPixels) {
  const std::string file = file_bytes(demo_scene);
  image = encode(made(pumice_image_free, pumice_image_decode, file.data(), file.size(), nullptr));
  EXPECT_STREQ(pumice_result_text(run(nullptr).get()), demo_caption);

  std::vector<uint8_t> pixels;  // Bottom-up BGRA: a red square in the top left corner of a white page.
  for (int y = 63; y >= 0; --y) {
    for (int x = 0; x < 64; ++x) {
      const uint8_t others = x >= 6 && x < 28 && y >= 6 && y < 28 ? 40 : 255;
      pixels.insert(pixels.end(), {others, others, static_cast<uint8_t>(others == 40 ? 220 : 255), 255});
    }
  }
  image = encode(made(pumice_image_free, pumice_image_from_pixels, &pixels[63 * 256], 64, 64, "bgra", -256));
  EXPECT_STREQ(pumice_result_text(run(nullptr).get()), "A red square.");
}

TEST_F(CFlorence2, CallsBackAndCancels) {
  std::string heard;
  pumice_request request = {
      .size = sizeof request,
      .on_token = [](void* context, int32_t, const char* text) { *static_cast<std::string*>(context) += text; },
      .context = &heard};
  run(&request);
  EXPECT_EQ(heard, demo_caption);
  request.cancelled = [](void*) { return 1; };
  expect_failure(status_of(&request), PUMICE_CANCELLED, "cancelled");
}

TEST_F(CFlorence2, ReadsOlderAndNewerStructs) {
  const pumice_request older = {.size = offsetof(pumice_request, text), .task = "caption", .max_tokens = -1};
  EXPECT_STREQ(pumice_result_text(run(&older).get()), demo_caption);

  struct {
    pumice_request known;
    std::size_t later;
  } newer = {{.size = sizeof newer}, 0};
  EXPECT_EQ(status_of(&newer), PUMICE_OK);
  newer.later = 1;
  expect_failure(status_of(&newer), PUMICE_UNSUPPORTED, "does not have");
  newer.known.size = 0;
  expect_failure(status_of(&newer), PUMICE_INVALID_ARGUMENT, "must be its sizeof");
}

TEST_F(CFlorence2, NamesTheCauseOfAFailure) {
  const pumice_request request = {.size = sizeof request, .task = "dance"};
  expect_failure(status_of(&request), PUMICE_INVALID_ARGUMENT, "unknown task 'dance'");

  pumice_florence2* other = model.get();
  expect_failure(pumice_florence2_open("./missing", open_cpu().get(), nullptr, &other), PUMICE_INVALID_FILE, "missing");
  EXPECT_EQ(other, nullptr);
  expect_failure(pumice_florence2_open("assets/miniature", nullptr, nullptr, &other), PUMICE_INVALID_ARGUMENT,
                 "device is null");

  pumice_image* picture = nullptr;
  const pumice_image_options small = {.size = sizeof small, .max_pixels = 100};
  EXPECT_NE(pumice_image_load(demo_scene, &small, &picture), PUMICE_OK);
  expect_failure(pumice_image_load(demo_scene, nullptr, nullptr), PUMICE_INVALID_ARGUMENT, "is null");
}

/// A TensorProto that PyTorch's side saved ends with its values.
std::vector<float> last_floats(const std::string& path, std::size_t count) {
  const std::string bytes = file_bytes(path);
  std::vector<float> values(count);
  std::memcpy(values.data(), &bytes.at(bytes.size() - count * sizeof(float)), count * sizeof(float));
  return values;
}

TEST(COnnx, RunsAsPyTorch) {
  const std::string folder = "tests/data/onnx/volume_opset17/", path = folder + "model.onnx";
  const auto session = made(pumice_onnx_free, pumice_onnx_open, path.c_str(), open_cpu().get(), nullptr);
  const std::vector<float> x = last_floats(folder + "test_data_set_0/input_0.pb", 180);
  const std::vector<float> y = last_floats(folder + "test_data_set_0/output_0.pb", 432);
  pumice_tensor input = *pumice_onnx_inputs(session.get(), nullptr);
  input.data = x.data();
  input.bytes = x.size() * sizeof(float);

  const auto outputs = made(pumice_outputs_free, pumice_onnx_run, session.get(), &input, 1);
  std::size_t count = 0;
  const pumice_tensor* output = pumice_outputs_tensors(outputs.get(), &count);
  ASSERT_EQ(count, 1U);
  EXPECT_STREQ(output->name, "y0");
  ASSERT_STREQ(output->dtype, "f32");
  ASSERT_EQ(std::vector(output->shape, output->shape + output->rank), (std::vector<int64_t>{2, 2, 9, 2, 6}));
  for (std::size_t i = 0; i < y.size(); ++i) EXPECT_NEAR(static_cast<const float*>(output->data)[i], y[i], 1e-5);

  pumice_outputs* none = nullptr;
  input.bytes -= 4;
  expect_failure(pumice_onnx_run(session.get(), &input, 1, &none), PUMICE_INVALID_ARGUMENT, "720 bytes, not 716");
  input.dtype = "float";
  expect_failure(pumice_onnx_run(session.get(), &input, 1, &none), PUMICE_INVALID_ARGUMENT, "one of f32");
}

TEST(COnnx, MarksSizesThatVary) {
  const auto session =
      made(pumice_onnx_free, pumice_onnx_open, "tests/data/onnx/vocoder_opset15/model.onnx", open_cpu().get(), nullptr);
  std::size_t count = 0;
  const pumice_tensor* input = pumice_onnx_inputs(session.get(), &count);
  ASSERT_EQ(count, 1U);
  EXPECT_EQ(std::vector(input->shape, input->shape + input->rank), (std::vector<int64_t>{-1, 4, -1}));
}

}  // namespace
