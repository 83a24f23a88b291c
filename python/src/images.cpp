#include <algorithm>
#include <limits>

#include <pumice/image.h>

#include "bindings.h"

namespace pumice::python {
namespace {

using Colour = std::optional<std::array<std::uint8_t, 3>>;

/// The image, and what was lost of it.
template <class Read>
nb::tuple read_image(std::int64_t max_pixels, const Colour& background, const Read& read) {
  std::string notice;
  const ImageOptions options = {.max_pixels = max_pixels, .background = background, .notice = &notice};
  Image image = (nb::gil_scoped_release(), read(options));
  return nb::make_tuple(std::move(image), lenient_str(notice));
}

Image copy_pixels(const Pixels& pixels) {
  const auto side = [&](int axis) {
    return static_cast<int>(std::min<std::size_t>(pixels.shape(axis), std::numeric_limits<int>::max()));
  };
  return Image::from_pixels(pixels.data(), side(1), side(0));
}

auto view_pixels(Image& image) {
  return nb::ndarray<nb::numpy, std::uint8_t>(
      image.mutable_pixels().data(),
      {static_cast<std::size_t>(image.height()), static_cast<std::size_t>(image.width()), 3});
}

}  // namespace

void bind_images(nb::module_& module) {
  nb::class_<Image>(module, "Image").def("pixels", view_pixels, nb::rv_policy::reference_internal);
  module.def("copy_pixels", copy_pixels, WithoutGil());
  module.def("load_image", [](const nb::bytes& path, std::int64_t max_pixels, const Colour& background) {
    return read_image(max_pixels, background,
                      [file = string_of(path)](const ImageOptions& options) { return load_image(file, options); });
  });
  module.def("decode_image", [](const nb::bytes& file, std::int64_t max_pixels, const Colour& background) {
    return read_image(max_pixels, background, [data = file.data(), size = file.size()](const ImageOptions& options) {
      return decode_image(data, size, options);
    });
  });
  module.def("save_png", [](const nb::bytes& path, const Image& image) {
    const std::string file = string_of(path);
    const nb::gil_scoped_release released;
    save_png(file, image);
  });
}

}  // namespace pumice::python
