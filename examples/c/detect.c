// Captions an image and finds its objects, through <pumice/c.h>.

#include <stdio.h>

#include <pumice/c.h>

static pumice_status ask(const pumice_florence2* model, const pumice_encoded_image* image, const char* task) {
  const pumice_request request = {.size = sizeof request, .task = task};
  pumice_result* result = NULL;
  const pumice_status status = pumice_florence2_run(model, image, &request, &result);
  if (status != PUMICE_OK) return status;

  size_t count = 0;
  const pumice_shape* shapes = pumice_result_shapes(result, &count);
  if (count == 0) printf("%s: %s\n", task, pumice_result_text(result));
  for (size_t i = 0; i < count; ++i) {
    const float* box = shapes[i].rings[0].coordinates;
    printf("%s: %.0f %.0f %.0f %.0f\n", shapes[i].label, box[0], box[1], box[2], box[3]);
  }
  pumice_result_free(result);
  return PUMICE_OK;
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: detect CHECKPOINT IMAGE\n");
    return 2;
  }
  pumice_device* device = NULL;
  pumice_florence2* model = NULL;
  pumice_image* image = NULL;
  pumice_encoded_image* encoded = NULL;

  pumice_status status = pumice_device_open("auto", NULL, &device);
  if (status == PUMICE_OK) status = pumice_florence2_open(argv[1], device, NULL, &model);
  if (status == PUMICE_OK) status = pumice_image_load(argv[2], NULL, &image);
  if (status == PUMICE_OK) status = pumice_florence2_encode(model, image, &encoded);
  if (status == PUMICE_OK) status = ask(model, encoded, "caption");
  if (status == PUMICE_OK) status = ask(model, encoded, "detect");
  if (status != PUMICE_OK) fprintf(stderr, "detect: %s\n", pumice_last_error());

  pumice_encoded_image_free(encoded);
  pumice_image_free(image);
  pumice_florence2_free(model);
  pumice_device_free(device);
  return status == PUMICE_OK ? 0 : 1;
}
