#include <pumice/dtype.h>

#include <algorithm>
#include <array>

#include "core/check.h"
#include "core/text.h"

namespace pumice {
namespace {

struct DTypeFacts {
  const char* name;
  std::size_t size;
};

const DTypeFacts& facts_of(DType dtype) {
  static constexpr std::array<DTypeFacts, 8> table{
      {{"f32", 4}, {"f16", 2}, {"bf16", 2}, {"i32", 4}, {"i64", 8}, {"i8", 1}, {"u8", 1}, {"bool", 1}}};
  const auto index = static_cast<std::size_t>(dtype);
  PUMICE_CHECK(index < table.size(), "{} is not a dtype", index);
  return table[index];
}

}  // namespace

std::size_t size_of(DType dtype) { return facts_of(dtype).size; }

std::int64_t element_count(const Shape& shape) {
  constexpr std::int64_t limit = std::int64_t{1} << 56;
  std::int64_t count = 1;
  bool empty = false;
  for (const std::int64_t size : shape) {
    PUMICE_CHECK(size >= 0, "shape {} has a negative size", to_string(shape));
    PUMICE_CHECK(size <= limit / count, "shape {} has too many elements", to_string(shape));
    count *= std::max<std::int64_t>(size, 1);
    empty |= size == 0;
  }
  return empty ? 0 : count;
}

std::string to_string(DType dtype) { return facts_of(dtype).name; }

std::string to_string(const Shape& shape) {
  return fmt::format("[{}]", join(shape, [](std::int64_t size) { return std::to_string(size); }));
}

std::string to_string(const TensorType& type) { return to_string(type.dtype) + to_string(type.shape); }

}  // namespace pumice
