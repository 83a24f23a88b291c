#pragma once

// Florence-2 and ONNX sessions for C99, and for any language that can call it. docs/c.md explains it.
// Strings are UTF-8. What a handle gives lasts until that handle is freed. Handles may be freed in any order.

#include <stddef.h>
#include <stdint.h>

#include <pumice/export.h>

#ifdef __cplusplus
extern "C" {
#endif

// ---- Errors ----

/// One of the values below. A call that fails sets the handle that it would have made to null.
typedef int32_t pumice_status;
enum {
  PUMICE_OK = 0,
  PUMICE_INVALID_ARGUMENT = 1,
  PUMICE_INVALID_FILE = 2,
  PUMICE_UNSUPPORTED = 3,
  PUMICE_OUT_OF_MEMORY = 4,
  PUMICE_DEVICE_FAILED = 5,
  PUMICE_NETWORK_FAILED = 6,
  PUMICE_CANCELLED = 7,
  PUMICE_INTERNAL_ERROR = 8,
  PUMICE_OVERFLOW = 9  ///< In f16. The same work succeeds with the precision "f32".
};

/// Why this thread's last failed call failed. It lasts until the thread's next failure.
PUMICE_API const char* pumice_last_error(void);
/// "0.1.0"
PUMICE_API const char* pumice_version(void);

// ---- Devices ----

typedef struct pumice_device pumice_device;

/// In every struct of options, `size` is its sizeof, and zero is each other member's default. So is a null struct.
typedef struct pumice_device_options {
  size_t size;
  const char* tier;  ///< "auto", "portable", "khr" or "nv"
  int64_t threads;   ///< On the CPU.
} pumice_device_options;

/// `id` is "auto", "cpu", "vulkan" or "vulkan:N".
PUMICE_API pumice_status pumice_device_open(const char* id, const pumice_device_options* options,
                                            pumice_device** device);
/// The hardware, and why "auto" passed over the GPUs, if it did.
PUMICE_API const char* pumice_device_description(const pumice_device* device);
PUMICE_API void pumice_device_free(pumice_device* device);

// ---- Images ----

typedef struct pumice_image pumice_image;

typedef struct pumice_image_options {
  size_t size;
  const uint8_t* background;  ///< The red, green and blue that transparency is flattened onto.
  int64_t max_pixels;
} pumice_image_options;

PUMICE_API pumice_status pumice_image_load(const char* path, const pumice_image_options* options, pumice_image** image);
/// From a file's bytes.
PUMICE_API pumice_status pumice_image_decode(const void* data, size_t bytes, const pumice_image_options* options,
                                             pumice_image** image);
/// Copies 8-bit pixels, and drops alpha. `format` is "rgb", "bgr", "rgba", "bgra", "argb", "abgr", "grey" or
/// "grey_alpha". `row_bytes` is the distance from one row to the next: 0 for packed rows, negative for bottom-up ones.
PUMICE_API pumice_status pumice_image_from_pixels(const void* top_row, int32_t width, int32_t height,
                                                  const char* format, ptrdiff_t row_bytes, pumice_image** image);
/// Why much of the picture was lost in 8-bit RGB; or else "".
PUMICE_API const char* pumice_image_notice(const pumice_image* image);
PUMICE_API void pumice_image_free(pumice_image* image);

// ---- Florence-2 ----

/// Any thread may use it.
typedef struct pumice_florence2 pumice_florence2;
/// The vision tower's output for one image, which serves any number of requests.
typedef struct pumice_encoded_image pumice_encoded_image;
typedef struct pumice_result pumice_result;

typedef struct pumice_florence2_options {
  size_t size;
  const char* precision;  ///< "auto", "f32", "f16" or "int8"
  const char* lora;       ///< A PEFT adapter's folder.
  const char* tokenizer;  ///< A folder, file or hub name, for a checkpoint that has none.
} pumice_florence2_options;

/// As `pumice::florence2::Request`. A number for which 0 has a meaning is given by its address.
typedef struct pumice_request {
  size_t size;
  const char* task;     ///< A name or a tag: "detect", "<OD>". By default the prompt's tag, or else "caption".
  const char* text;     ///< For a task that takes text.
  const float* region;  ///< x1, y1, x2, y2, for a task that takes a region.
  const char* prompt;
  const char* starts_with;
  int32_t beams;
  int32_t max_tokens;
  const int32_t* no_repeat;
  const double* repetition_penalty;
  const double* temperature;
  const int32_t* top_k;
  const double* top_p;
  const uint64_t* seed;
  /// Gets each token once it is certain, with the characters that it completes. It must not use the model.
  void (*on_token)(void* context, int32_t token, const char* text);
  /// Asked between steps. Anything but 0 ends the call with PUMICE_CANCELLED.
  int32_t (*cancelled)(void* context);
  void* context;
} pumice_request;

enum { PUMICE_BOX = 1, PUMICE_QUAD = 2, PUMICE_POLYGON = 3 };

typedef struct pumice_ring {
  const float* coordinates;  ///< x, y, x, y, ... in pixels of the image as it was given.
  size_t count;              ///< Of coordinates.
} pumice_ring;

/// A box has one ring of two corners, and a quad one of four.
typedef struct pumice_shape {
  int32_t kind;
  float score;
  const char* label;
  const pumice_ring* rings;
  size_t ring_count;
} pumice_shape;

/// `name` is a checkpoint's folder, or a hub name to download.
PUMICE_API pumice_status pumice_florence2_open(const char* name, const pumice_device* device,
                                               const pumice_florence2_options* options, pumice_florence2** model);
/// A line for each thing that the user should know, such as a setting that is not applied; or else "".
PUMICE_API const char* pumice_florence2_notices(const pumice_florence2* model);
PUMICE_API pumice_status pumice_florence2_encode(const pumice_florence2* model, const pumice_image* image,
                                                 pumice_encoded_image** encoded);
PUMICE_API pumice_status pumice_florence2_run(const pumice_florence2* model, const pumice_encoded_image* image,
                                              const pumice_request* request, pumice_result** result);
PUMICE_API void pumice_florence2_free(pumice_florence2* model);
PUMICE_API void pumice_encoded_image_free(pumice_encoded_image* image);

PUMICE_API const char* pumice_result_text(const pumice_result* result);
PUMICE_API const int32_t* pumice_result_tokens(const pumice_result* result, size_t* count);
PUMICE_API const pumice_shape* pumice_result_shapes(const pumice_result* result, size_t* count);
/// 1 if the token limit forced the end.
PUMICE_API int32_t pumice_result_truncated(const pumice_result* result);
PUMICE_API void pumice_result_free(pumice_result* result);

// ---- ONNX ----

/// For one thread at a time.
typedef struct pumice_onnx pumice_onnx;
typedef struct pumice_outputs pumice_outputs;

typedef struct pumice_onnx_options {
  size_t size;
  const char* precision;  ///< By default "f32".
  uint64_t seed;
} pumice_onnx_options;

/// A dense row-major array.
typedef struct pumice_tensor {
  const char* name;
  const char* dtype;  ///< "f32", "f16", "bf16", "i32", "i64", "i8", "u8" or "bool"
  const int64_t* shape;
  int64_t rank;
  const void* data;
  size_t bytes;
} pumice_tensor;

PUMICE_API pumice_status pumice_onnx_open(const char* path, const pumice_device* device,
                                          const pumice_onnx_options* options, pumice_onnx** session);
/// What `pumice_onnx_run` needs, with no data. A size that varies is -1, and so is a rank that the file leaves open.
/// Of the types that are not listed above, "f64" is named "f32", "i16" and "u16" "i32", and "u32" and "u64" "i64".
PUMICE_API const pumice_tensor* pumice_onnx_inputs(const pumice_onnx* session, size_t* count);
/// Compiles for each new set of shapes. The inputs are free once it returns.
PUMICE_API pumice_status pumice_onnx_run(pumice_onnx* session, const pumice_tensor* inputs, size_t count,
                                         pumice_outputs** outputs);
PUMICE_API void pumice_onnx_free(pumice_onnx* session);

/// In the model's order.
PUMICE_API const pumice_tensor* pumice_outputs_tensors(const pumice_outputs* outputs, size_t* count);
PUMICE_API void pumice_outputs_free(pumice_outputs* outputs);

#ifdef __cplusplus
}
#endif
