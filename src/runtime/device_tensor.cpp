#include <pumice/backend.h>

#include "core/check.h"
#include "core/ownership.h"
#include "runtime/data.h"

namespace pumice {
namespace {

void check_byte_range(const TensorType& type, std::size_t offset, std::size_t bytes) {
  PUMICE_CHECK(offset <= type.bytes() && bytes <= type.bytes() - offset,
               "DeviceTensor: {} bytes at offset {} pass the end of {}", bytes, offset, to_string(type));
}

void check_capacity(const TensorType& type, const Buffer& buffer) {
  PUMICE_CHECK(type.bytes() <= buffer.size(), "DeviceTensor: {} needs {} bytes, but the buffer has {}", to_string(type),
               type.bytes(), buffer.size());
}

/// A backend must outlive its buffers, but assigning to a tensor lets go of the device first. So buffers hold it too.
std::shared_ptr<Buffer> tied_to(const Device& device, std::shared_ptr<Buffer> buffer) {
  runtime::check_process(device);
  return left_to_parent(holding(device, std::move(buffer)));
}

}  // namespace

DeviceTensor::DeviceTensor(const Device& device, TensorType type)
    : device_(device), type_(std::move(type)), buffer_(tied_to(device, device.backend().allocate(type_.bytes()))) {}

DeviceTensor::DeviceTensor(const Device& device, TensorType type, std::shared_ptr<Buffer> buffer)
    : device_(device), type_(std::move(type)), buffer_(tied_to(device, std::move(buffer))) {
  PUMICE_CHECK(buffer_ != nullptr, "DeviceTensor: the buffer is null");
  check_capacity(type_, *buffer_);
}

DeviceTensor DeviceTensor::as(TensorType type) const {
  check_capacity(type, *buffer_);
  DeviceTensor result = *this;
  result.type_ = std::move(type);
  return result;
}

void DeviceTensor::write(const Tensor& tensor) const {
  const bool convertible = tensor.dtype() == type_.dtype || (is_float(tensor.dtype()) && is_float(type_.dtype));
  PUMICE_CHECK(tensor.shape() == type_.shape && convertible, "expected {}, got {}", to_string(type_),
               to_string(tensor.type()));
  if (tensor.dtype() == type_.dtype) return write_bytes(0, tensor.data(), type_.bytes());
  write_bytes(0, tensor.to(type_.dtype).data(), type_.bytes());
}

void DeviceTensor::write_bytes(std::size_t offset, const void* source, std::size_t bytes) const {
  runtime::check_process(device_);
  check_byte_range(type_, offset, bytes);
  if (bytes > 0) buffer_->write(offset, source, bytes);
}

Tensor DeviceTensor::read() const {
  Tensor tensor(type_.dtype, type_.shape);
  read_bytes(0, tensor.mutable_data(), type_.bytes());
  return tensor;
}

void DeviceTensor::read_bytes(std::size_t offset, void* destination, std::size_t bytes) const {
  runtime::check_process(device_);
  check_byte_range(type_, offset, bytes);
  if (bytes > 0) buffer_->read(offset, destination, bytes);
}

void DeviceTensor::copy_bytes(std::size_t offset, const DeviceTensor& source, std::size_t source_offset,
                              std::size_t bytes) const {
  PUMICE_CHECK(&source.device_.backend() == &device_.backend(), "DeviceTensor: cannot copy between two devices");
  check_byte_range(type_, offset, bytes);
  check_byte_range(source.type_, source_offset, bytes);
  PUMICE_CHECK(source.buffer_ != buffer_ || offset + bytes <= source_offset || source_offset + bytes <= offset,
               "DeviceTensor: the ranges of a copy overlap");
  if (bytes > 0) buffer_->copy(offset, *source.buffer_, source_offset, bytes);
}

}  // namespace pumice
