#pragma once

#include <initializer_list>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <pumice/dtype.h>

namespace pumice {

/// A dense row-major array in host memory. Copies share their data.
class PUMICE_API Tensor {
 public:
  /// An f32 tensor of no elements.
  Tensor();
  /// Filled with zeros.
  Tensor(DType dtype, Shape shape);
  /// Copies `values`, whose number must match the shape.
  template <class T>
  Tensor(Shape shape, const std::vector<T>& values) : Tensor(dtype_of<T>, std::move(shape)) {
    assign(values.data(), values.size());
  }
  Tensor(Shape shape, std::initializer_list<float> values) : Tensor(std::move(shape), std::vector<float>(values)) {}
  /// These two make `Tensor({}, values)` a scalar: `{}` could otherwise be read as a dtype.
  template <class T>
  Tensor(std::initializer_list<std::int64_t> shape, const std::vector<T>& values) : Tensor(Shape(shape), values) {}
  Tensor(std::initializer_list<std::int64_t> shape, std::initializer_list<float> values)
      : Tensor(Shape(shape), values) {}

  /// A read-only tensor over existing memory, which `owner` keeps alive, or else the caller.
  /// `data` must be aligned for the dtype.
  static Tensor wrap(TensorType type, const void* data, std::shared_ptr<const void> owner = {});

  const TensorType& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  const Shape& shape() const { return type_.shape; }
  std::int64_t elements() const { return type_.elements(); }
  std::size_t bytes() const { return type_.bytes(); }

  const void* data() const { return data_.get(); }
  /// Throws for a wrapped tensor.
  void* mutable_data();

  /// The elements, if they have type T; throws otherwise.
  template <class T>
  std::span<const T> values() const {
    return {static_cast<const T*>(data()), count_as(dtype_of<T>)};
  }
  template <class T>
  std::span<T> mutable_values() {
    return {static_cast<T*>(mutable_data()), count_as(dtype_of<T>)};
  }
  /// A copy of the elements, converted to T.
  template <class T>
  std::vector<T> to_vector() const {
    const Tensor converted = to(dtype_of<T>);
    const std::span<const T> view = converted.values<T>();
    return {view.begin(), view.end()};
  }

  /// Converts as the `cast` op does. Shares the data when the dtype already matches.
  Tensor to(DType dtype) const;
  /// The same data under another shape.
  Tensor reshaped(Shape shape) const;

 private:
  void assign(const void* values, std::size_t count);
  std::size_t count_as(DType dtype) const;

  TensorType type_;
  std::shared_ptr<const void> data_;
  bool writable_ = true;
};

/// Tensors by name, in the order they were added.
class PUMICE_API NamedTensors {
 public:
  using Entry = std::pair<std::string, Tensor>;

  NamedTensors() = default;
  NamedTensors(std::initializer_list<Entry> entries);

  /// Adds a tensor, or replaces the one of that name.
  void set(std::string name, Tensor tensor);
  bool contains(const std::string& name) const;
  /// Throws an error that lists the names when there is no such tensor.
  const Tensor& at(const std::string& name) const&;
  Tensor at(const std::string& name) && { return std::as_const(*this).at(name); }

  std::size_t size() const { return entries_.size(); }
  std::vector<Entry>::const_iterator begin() const { return entries_.begin(); }
  std::vector<Entry>::const_iterator end() const { return entries_.end(); }

 private:
  std::vector<Entry> entries_;
  std::map<std::string, std::size_t> positions_;
};

}  // namespace pumice
