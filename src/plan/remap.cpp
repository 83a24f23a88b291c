#include <algorithm>

#include "plan/view.h"

// A dense storage's addresses are numbers in a mixed radix, with one digit for each dim of `from`. A view can be
// carried to `to` when its dims split along those digits and never carry from one digit into the next.

namespace pumice::plan {
namespace {

struct Digit {
  std::int64_t size;
  std::int64_t weight;  ///< Its stride in `from`.
  std::int64_t to_stride;
  std::int64_t largest = 0;  ///< The largest value that the view gives it.
};

/// Least significant first.
std::optional<std::vector<Digit>> digits_of(View from, View to) {
  if (from.offset != 0) return std::nullopt;
  std::vector<Digit> dims;
  for (int i = 0; i < from.rank(); ++i) {
    if (!refine_together({&from.axes[i], &to.axes[i]})) return std::nullopt;
    for (std::size_t d = 0; d < from.axes[i].size(); ++d) {
      const Dim& dim = from.axes[i][d];
      if (dim.size > 1) dims.push_back({dim.size, dim.stride, to.axes[i][d].stride});
    }
  }
  std::ranges::sort(dims, {}, &Digit::weight);
  std::vector<Digit> digits;
  std::int64_t weight = 1;
  for (const Digit& dim : dims) {
    if (dim.weight != weight) return std::nullopt;
    weight *= dim.size;
    if (!digits.empty() && dim.to_stride == digits.back().size * digits.back().to_stride) {
      digits.back().size *= dim.size;
    } else {
      digits.push_back(dim);
    }
  }
  return digits;
}

/// Puts the pieces of `dim` at the front of `axis`.
bool carry_dim(Dim dim, std::vector<Digit>& digits, Axis& axis) {
  if (dim.stride == 0) {
    axis.insert(axis.begin(), dim);
    return true;
  }
  for (Digit& digit : digits) {
    if (dim.size == 1 || dim.stride >= digit.weight * digit.size) continue;
    if (dim.stride < 0 || dim.stride % digit.weight != 0) return false;
    const std::int64_t step = dim.stride / digit.weight;
    const bool fits = (dim.size - 1) * step < digit.size;
    const std::int64_t taken = fits ? dim.size : digit.size / step;
    if (!fits && (digit.size % step != 0 || dim.size % taken != 0)) return false;
    axis.insert(axis.begin(), {taken, step * digit.to_stride});
    digit.largest += (taken - 1) * step;
    dim = {dim.size / taken, dim.stride * taken};
  }
  return dim.size == 1;
}

}  // namespace

std::optional<View> remapped(const View& view, const View& from, const View& to) {
  std::optional<std::vector<Digit>> digits = digits_of(from, to);
  if (!digits || view.offset >= from.elements()) return std::nullopt;
  View result{to.storage, to.dtype, to.offset};
  for (Digit& digit : *digits) {
    digit.largest = view.offset / digit.weight % digit.size;
    result.offset += digit.largest * digit.to_stride;
  }
  for (const Axis& axis : view.axes) {
    Axis carried;
    for (auto dim = axis.rbegin(); dim != axis.rend(); ++dim) {
      if (!carry_dim(*dim, *digits, carried)) return std::nullopt;
    }
    result.axes.push_back(simplified(carried));
  }
  if (std::ranges::any_of(*digits, [](const Digit& digit) { return digit.largest >= digit.size; })) return std::nullopt;
  return result;
}

}  // namespace pumice::plan
