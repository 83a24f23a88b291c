#include <pumice/npy.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <limits>

#include "core/check.h"
#include "core/platform/file.h"
#include "core/strided_copy.h"
#include "core/utf8.h"
#include "formats/stored_type.h"

namespace pumice {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";
constexpr std::size_t max_npy_header_bytes = 65535;
constexpr std::size_t max_npy_rank = 64;

/// The Python dictionary that describes the array: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
class NpyHeader {
 public:
  NpyHeader(std::string_view text, const std::string& path) : text_(text), path_(path) {}

  const formats::StoredType& type() const {
    const std::string_view name = descriptor().substr(1);
    for (const formats::StoredType& type : formats::stored_types()) {
      if (!name.empty() && type.numpy_name == name) return type;
    }
    fail(ErrorKind::unsupported, "{}: unsupported dtype '{}'", path_, valid_utf8(descriptor().substr(0, 40)));
  }

  bool big_endian() const { return descriptor()[0] == '>'; }

  bool fortran_order() const {
    const std::string_view text = value("fortran_order");
    if (!text.starts_with("True") && !text.starts_with("False")) reject("fortran_order");
    return text.starts_with("True");
  }

  Shape shape() const {
    std::string_view text = value("shape");
    if (!text.starts_with('(')) reject("shape");
    Shape shape;
    for (text = skip(text.substr(1), " "); !text.starts_with(')');) {
      std::int64_t size = -1;
      const char* const end = std::from_chars(text.data(), text.data() + text.size(), size).ptr;
      if (size < 0 || shape.size() == max_npy_rank) reject("shape");
      shape.push_back(size);
      text = skip(text.substr(end - text.data()), "L, ");  // Python 2 wrote 3L
    }
    return shape;
  }

 private:
  static std::string_view skip(std::string_view text, std::string_view letters) {
    return text.substr(std::min(text.find_first_not_of(letters), text.size()));
  }

  [[noreturn]] void reject(std::string_view key) const {
    fail(ErrorKind::invalid_file, "{}: the .npy header has no valid '{}'", path_, key);
  }

  /// The header from this key's value on.
  std::string_view value(std::string_view key) const {
    const std::size_t at = text_.find(key);
    if (at == std::string_view::npos) reject(key);
    return skip(skip(text_.substr(at + key.size()), "'\" "), ": ");
  }

  /// A byte order and a type, such as "<f4".
  std::string_view descriptor() const {
    const std::string_view text = value("descr");
    if (text.starts_with('[')) fail(ErrorKind::unsupported, "{}: structured arrays are not supported", path_);
    const std::size_t end = text.find_first_of("'\"", 1);
    if (end == std::string_view::npos || text.find_first_of("<>|=") != 1) reject("descr");
    return text.substr(1, end - 1);
  }

  std::string_view text_;
  const std::string& path_;
};

/// Reads up to the start of the data.
std::string read_npy_header(platform::File& file, std::uint64_t& bytes_read) {
  const std::string& path = file.path();
  std::string start;
  const auto need = [&](std::size_t bytes) {
    file.read_up_to(start, bytes);
    if (start.size() < bytes) fail(ErrorKind::invalid_file, "{}: truncated in its header", path);
  };
  file.read_up_to(start, npy_magic.size());
  if (start.starts_with("PK\3\4"))
    fail(ErrorKind::invalid_file, "{}: an .npz archive; unzip it to get .npy files", path);
  if (start != npy_magic) fail(ErrorKind::invalid_file, "{}: not a .npy file", path);
  need(12);
  const int version = static_cast<unsigned char>(start[6]);
  if (version < 1 || version > 3) fail(ErrorKind::unsupported, "{}: unsupported .npy version {}", path, version);
  const std::size_t length_bytes = version == 1 ? 2 : 4;
  std::uint32_t length = 0;
  std::memcpy(&length, start.data() + 8, length_bytes);
  if (length > max_npy_header_bytes) {
    fail(ErrorKind::invalid_file, "{}: its header passes the limit of {} bytes", path, max_npy_header_bytes);
  }
  need(8 + length_bytes + length);
  bytes_read = start.size();
  return start.substr(8 + length_bytes, length);
}

std::string read_npy_data(platform::File& file, std::uint64_t header_bytes, const formats::StoredType& type,
                          const Shape& shape) {
  const std::uint64_t bytes = formats::stored_bytes(type, shape);
  const auto check_length = [&](std::uint64_t found) {
    if (found >= bytes) return;
    fail(ErrorKind::invalid_file, "{}: truncated: {} bytes of data are too few for {}{}", file.path(), found,
         type.numpy_name, to_string(shape));
  };
  std::string data;
  if (file.size() < header_bytes) {  // A pipe.
    file.read_rest(data, std::numeric_limits<std::int64_t>::max());
  } else {
    check_length(file.size() - header_bytes);
    file.read_up_to(data, bytes);
  }
  check_length(data.size());
  data.resize(bytes);
  return data;
}

Tensor from_column_major(const Tensor& stored) {
  const Shape& shape = stored.shape();
  Shape strides = row_major_strides(Shape(shape.rbegin(), shape.rend()));
  std::reverse(strides.begin(), strides.end());
  return gather_strided(stored, shape, {.strides = strides});
}

}  // namespace

Tensor load_npy(const std::string& path, std::string& element_type) {
  platform::File file = platform::File::for_reading(path);
  std::uint64_t header_bytes = 0;
  const std::string text = read_npy_header(file, header_bytes);
  const NpyHeader header(text, path);
  const formats::StoredType& type = header.type();
  const Shape shape = header.shape();
  std::string data = read_npy_data(file, header_bytes, type, shape);
  if (header.big_endian()) {
    for (char* element = data.data(); element < data.data() + data.size(); element += type.bytes) {
      std::reverse(element, element + type.bytes);
    }
  }
  const Tensor tensor = formats::copy_stored(type, shape, data.data());
  element_type = type.name;
  return header.fortran_order() ? from_column_major(tensor) : tensor;
}

Tensor load_npy(const std::string& path) {
  std::string element_type;
  return load_npy(path, element_type);
}

void save_npy(const std::string& path, const Tensor& tensor) { save_npy(path, tensor, to_string(tensor.dtype())); }

void save_npy(const std::string& path, const Tensor& tensor, const std::string& element_type) {
  PUMICE_CHECK(tensor.shape().size() <= max_npy_rank, "save_npy: more than {} dimensions", max_npy_rank);
  const formats::StoredType& type = formats::stored_type_named(element_type == "bf16" ? "f32" : element_type);
  const std::string inexact = formats::first_inexact_entry(tensor, type);
  PUMICE_CHECK(inexact.empty(), "save_npy: {} cannot hold {} exactly", type.name, inexact);
  const Tensor stored = tensor.to(type.dtype);
  std::string reverted;
  if (type.revert != nullptr) {
    reverted.resize(formats::stored_bytes(type, stored.shape()));
    type.revert(formats::bytes_of(stored).data(), reverted.data(), stored.elements());
  }
  const std::string sizes = to_string(stored.shape());
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}", type.bytes == 1 ? '|' : '<',
                  type.numpy_name, sizes.substr(1, sizes.size() - 2), stored.shape().size() == 1 ? "," : "");
  // The data starts on a multiple of 64, after the magic, four bytes of version and length, and a line break.
  header.append(-(npy_magic.size() + 4 + header.size() + 1) % 64, ' ').push_back('\n');
  const std::string version_and_length = {1, 0, static_cast<char>(header.size()),
                                          static_cast<char>(header.size() >> 8)};
  platform::write_file(
      path, {npy_magic, version_and_length, header, type.revert != nullptr ? reverted : formats::bytes_of(stored)});
}

}  // namespace pumice
