#pragma once

#include <pumice/device.h>

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

namespace pumice::generate {

/// A device tensor with an equal part for each slot, which the host sets. A transfer costs a GPU microseconds whatever
/// its size, so changes wait for `flush`, and neighbours go together.
template <class T>
class SlotTable {
 public:
  SlotTable() = default;
  /// `tensor` holds zeros.
  SlotTable(const DeviceTensor& tensor, int slots)
      : tensor_(tensor), width_(tensor.type().elements() / slots), values_(width_ * slots), changed_(slots) {}

  /// Sets the start of a slot's part, in a table that only the host writes.
  void assign(int slot, std::span<const T> values) {
    if (std::equal(values.begin(), values.end(), values_.begin() + slot * width_)) return;
    std::ranges::copy(values, values_.begin() + slot * width_);
    changed_[slot] = true;
  }

  /// Sets all of a slot's part, whatever the device has written there.
  void fill(int slot, T value) {
    std::fill_n(values_.begin() + slot * width_, width_, value);
    changed_[slot] = true;
  }

  void flush() {
    for (auto first = changed_.begin(); (first = std::find(first, changed_.end(), true)) != changed_.end();) {
      const auto end = std::find(first, changed_.end(), false);
      const std::size_t start = (first - changed_.begin()) * width_;
      tensor_->write_bytes(start * sizeof(T), &values_[start], (end - first) * width_ * sizeof(T));
      std::fill(first, end, false);
    }
  }

 private:
  std::optional<DeviceTensor> tensor_;
  std::int64_t width_ = 0;
  std::vector<T> values_;
  std::vector<bool> changed_;
};

}  // namespace pumice::generate
