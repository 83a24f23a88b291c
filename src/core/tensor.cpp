#include <pumice/tensor.h>

#include <cstring>

#include "core/check.h"
#include "core/convert.h"
#include "core/memory.h"
#include "core/text.h"

namespace pumice {

Tensor::Tensor() : type_{DType::f32, {0}} {}

Tensor::Tensor(DType dtype, Shape shape) : type_{dtype, std::move(shape)}, data_(allocate_host(type_.bytes())) {}

Tensor Tensor::wrap(TensorType type, const void* data, std::shared_ptr<const void> owner) {
  PUMICE_CHECK(type.elements() == 0 || data != nullptr, "Tensor::wrap: the data of {} is null", to_string(type));
  PUMICE_CHECK(reinterpret_cast<std::uintptr_t>(data) % size_of(type.dtype) == 0,
               "Tensor::wrap: the data is not aligned for {}", to_string(type.dtype));
  Tensor tensor;
  tensor.type_ = std::move(type);
  tensor.data_ = std::shared_ptr<const void>(owner, data);
  tensor.writable_ = false;
  return tensor;
}

void* Tensor::mutable_data() {
  PUMICE_CHECK(writable_, "Tensor: this {} wraps read-only memory", to_string(type_));
  return const_cast<void*>(data_.get());
}

Tensor Tensor::to(DType dtype) const {
  if (dtype == type_.dtype) return *this;
  Tensor result(dtype, type_.shape);
  convert(data(), type_.dtype, result.mutable_data(), dtype, elements());
  return result;
}

Tensor Tensor::reshaped(Shape shape) const {
  PUMICE_CHECK(element_count(shape) == elements(), "Tensor: cannot reshape {} to {}", to_string(type_.shape),
               to_string(shape));
  Tensor result = *this;
  result.type_.shape = std::move(shape);
  return result;
}

void Tensor::assign(const void* values, std::size_t count) {
  PUMICE_CHECK(static_cast<std::int64_t>(count) == elements(), "Tensor: shape {} needs {} values, got {}",
               to_string(type_.shape), elements(), count);
  if (count > 0) std::memcpy(mutable_data(), values, bytes());
}

std::size_t Tensor::count_as(DType dtype) const {
  PUMICE_CHECK(dtype == type_.dtype, "Tensor: cannot view {} as {}; convert it with to()", to_string(type_),
               to_string(dtype));
  return elements();
}

NamedTensors::NamedTensors(std::initializer_list<Entry> entries) {
  for (const Entry& entry : entries) set(entry.first, entry.second);
}

void NamedTensors::set(std::string name, Tensor tensor) {
  if (const auto found = positions_.find(name); found != positions_.end()) {
    entries_[found->second].second = std::move(tensor);
    return;
  }
  entries_.emplace_back(name, std::move(tensor));
  try {
    positions_.emplace(std::move(name), entries_.size() - 1);
  } catch (...) {
    entries_.pop_back();
    throw;
  }
}

bool NamedTensors::contains(const std::string& name) const { return positions_.contains(name); }

const Tensor& NamedTensors::at(const std::string& name) const& {
  const auto found = positions_.find(name);
  PUMICE_CHECK(found != positions_.end(), "no tensor is named '{}'; there are: {}", name,
               join(entries_, [](const Entry& entry) { return entry.first; }));
  return entries_[found->second].second;
}

}  // namespace pumice
