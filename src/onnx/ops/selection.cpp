// Ops whose results have sizes that depend on the data. The host finds the indices, between two stages.

#include <pumice/array_ops.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "onnx/ops/common.h"

namespace pumice::onnx {
namespace {

using Tensors = std::vector<Tensor>;

Tensor index_list(const Integers& indices) { return Tensor({std::ssize(indices)}, indices); }

Integers true_positions(const Tensor& x) {
  const Tensor truth = x.to(DType::boolean);
  const auto* entries = static_cast<const std::uint8_t*>(truth.data());
  Integers positions;
  for (std::int64_t i = 0, count = truth.elements(); i < count; ++i) {
    if (entries[i] != 0) positions.push_back(i);
  }
  return positions;
}

Tensors find_non_zero(const Tensors& operands, const RandomKey&) {
  const Shape& shape = operands[0].shape();
  Integers positions = true_positions(operands[0]);
  Integers coordinates(shape.size() * positions.size());
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    for (std::size_t i = 0; i < positions.size(); ++i) {
      coordinates[axis * positions.size() + i] = positions[i] % shape[axis];
      positions[i] /= shape[axis];
    }
  }
  return {Tensor({std::ssize(shape), std::ssize(positions)}, coordinates)};
}

Values convert_non_zero(Call& call) {
  return call.returning({{call.on_host({call.input(0)}, find_non_zero)[0], ElementType::int64}});
}

/// The operand and its axis. Without the attribute, the operand is flattened.
std::pair<Value, int> along_axis_or_flat(Call& call) {
  const Value x = call.input(0);
  if (call.find<std::int64_t>("axis")) return {x, call.axis(0, x.rank())};
  return {reshape(x, {x.type().elements()}), 0};
}

Values convert_compress(Call& call) {
  const auto [x, axis] = along_axis_or_flat(call);
  const auto find = [length = x.dim(axis)](const Tensors& operands, const RandomKey&) {
    const Integers kept = true_positions(operands[0]);
    PUMICE_CHECK(kept.empty() || kept.back() < length, "the condition picks entry {} of {}", kept.back(), length);
    return Tensors{index_list(kept)};
  };
  return {gather(x, call.on_host({call.input(1)}, find)[0], axis)};
}

template <class T>
bool precedes_with_nan_last(T x, T y) {
  return x < y || (!std::isnan(x) && std::isnan(y));
}

/// Of the distinct rows of a matrix: where each first stands, which of them each row is, and how often each occurs.
template <class T>
Tensors find_unique_rows(const Tensor& matrix, bool sorted) {
  const std::vector<T> entries = matrix.to_vector<T>();
  const std::int64_t width = matrix.shape()[1];
  const auto row = [&](std::int64_t index) { return std::span(entries).subspan(index * width, width); };
  const auto precedes = [&](std::int64_t a, std::int64_t b) {
    return std::ranges::lexicographical_compare(row(a), row(b), precedes_with_nan_last<T>);
  };
  Integers order(matrix.shape()[0]);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), precedes);
  std::vector<std::span<const std::int64_t>> groups;
  for (auto first = order.begin(); first != order.end();) {
    const auto end = std::upper_bound(first, order.end(), *first, precedes);
    groups.emplace_back(first, end);
    first = end;
  }
  if (!sorted) std::ranges::sort(groups, {}, [](const auto& group) { return group[0]; });
  Integers firsts, inverse(order.size()), counts;
  for (const auto& group : groups) {
    for (const std::int64_t member : group) inverse[member] = std::ssize(firsts);
    firsts.push_back(group[0]);
    counts.push_back(std::ssize(group));
  }
  return {index_list(firsts), index_list(inverse), index_list(counts)};
}

Values convert_unique(Call& call) {
  const auto [x, axis] = along_axis_or_flat(call);
  const auto find = [sorted = call.flag("sorted", true)](const Tensors& operands, const RandomKey&) {
    return is_float(operands[0].dtype()) ? find_unique_rows<float>(operands[0], sorted)
                                         : find_unique_rows<std::int64_t>(operands[0], sorted);
  };
  const Values found = call.on_host({flattened(move_axis(x, axis, 0), 1)}, find);
  std::vector<Typed> results{{gather(x, found[0], axis), call.typed_input(0).type}};
  for (const Value& indices : found) results.push_back({indices, ElementType::int64});
  return call.returning(results);
}

/// The indices that `top_k` gives for a vector of floats.
Tensors find_top(const Tensor& vector, std::int64_t k, bool largest) {
  const std::vector<float> x = vector.to_vector<float>();
  Integers order(x.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](std::int64_t a, std::int64_t b) {
    return largest ? precedes_with_nan_last(x[b], x[a]) : precedes_with_nan_last(x[a], x[b]);
  });
  order.resize(k);
  return {index_list(order)};
}

Values convert_top_k(Call& call) {
  constexpr std::int64_t longest_on_host = 1 << 16;
  call.ignore("sorted");  // They always are.
  const Value x = call.input(0);
  const int axis = call.axis(-1, x.rank());
  const Integers k = call.has_input(1) ? call.known_integers(1) : Integers{call.require<std::int64_t>("k")};
  PUMICE_CHECK(k.size() == 1 && k[0] >= 0 && k[0] <= x.dim(axis), "k must be one number from 0 to {}", x.dim(axis));
  const bool largest = call.flag("largest", true);
  Sorted top;
  if (x.rank() == 1 && is_float(x.dtype()) && x.dim(0) <= longest_on_host && call.is_near_host(x)) {
    // A detector ranks each class's candidates. Their counts change with the image, and so would each compiled sort.
    top.indices = call.on_host({x}, [count = k[0], largest](const Tensors& operands, const RandomKey&) {
      return find_top(operands[0], count, largest);
    })[0];
    top.values = gather(x, top.indices);
  } else {
    top = top_k(x, k[0], axis, largest ? SortOrder::descending : SortOrder::ascending);
  }
  return call.returning({{top.values, call.typed_input(0).type}, {cast(top.indices, DType::i64), ElementType::int64}});
}

struct DetectedBox {
  float top, left, bottom, right;

  /// From two opposite corners, or from a centre and a size.
  static DetectedBox from(const float* v, bool is_centred) {
    if (is_centred) return {v[1] - v[3] / 2, v[0] - v[2] / 2, v[1] + v[3] / 2, v[0] + v[2] / 2};
    return {std::min(v[0], v[2]), std::min(v[1], v[3]), std::max(v[0], v[2]), std::max(v[1], v[3])};
  }
  float area() const { return (bottom - top) * (right - left); }
};

float intersection_over_union(const DetectedBox& a, const DetectedBox& b) {
  const DetectedBox both{std::max(a.top, b.top), std::max(a.left, b.left), std::min(a.bottom, b.bottom),
                         std::min(a.right, b.right)};
  if (both.bottom <= both.top || both.right <= both.left) return 0;
  return both.area() / (a.area() + b.area() - both.area());
}

/// The operands are boxes [B, N, 4], scores [B, C, N], the most boxes of a class, the greatest overlap, and perhaps
/// the score to exceed.
Tensors suppress_boxes(const Tensors& operands, bool is_centred) {
  const std::vector<float> boxes = operands[0].to_vector<float>(), scores = operands[1].to_vector<float>();
  const std::int64_t most = operands[2].to_vector<std::int64_t>()[0];
  const float overlap = operands[3].to_vector<float>()[0];
  PUMICE_CHECK(overlap >= 0 && overlap <= 1, "iou_threshold cannot be {}", overlap);
  const bool has_least = operands.size() > 4;
  const float least = has_least ? operands[4].to_vector<float>()[0] : 0;
  const std::int64_t classes = operands[1].shape()[1], count = operands[1].shape()[2];
  Integers picked;
  for (std::int64_t list = 0; list * count < std::ssize(scores); ++list) {
    const float* score = &scores[list * count];
    Integers candidates;
    for (std::int64_t i = 0; i < count; ++i) {
      if (has_least ? score[i] > least : !std::isnan(score[i])) candidates.push_back(i);
    }
    std::stable_sort(candidates.begin(), candidates.end(),
                     [score](std::int64_t a, std::int64_t b) { return score[a] > score[b]; });
    std::vector<DetectedBox> kept;
    for (const std::int64_t i : candidates) {
      if (std::ssize(kept) >= most) break;
      const DetectedBox box = DetectedBox::from(&boxes[(list / classes * count + i) * 4], is_centred);
      const auto covers = [&](const DetectedBox& other) { return intersection_over_union(box, other) > overlap; };
      if (std::ranges::any_of(kept, covers)) continue;
      kept.push_back(box);
      picked.insert(picked.end(), {list / classes, list % classes, i});
    }
  }
  return {Tensor({std::ssize(picked) / 3, 3}, picked)};
}

Values convert_non_max_suppression(Call& call) {
  const Value boxes = float_input(call, 0), scores = float_input(call, 1);
  PUMICE_CHECK(scores.rank() == 3 && boxes.shape() == Shape({scores.dim(0), scores.dim(2), 4}),
               "boxes {} do not fit scores {}", to_string(boxes.shape()), to_string(scores.shape()));
  Values operands{boxes, scores};
  for (const int index : {2, 3}) {
    operands.push_back(call.has_input(index) ? as_scalar(call.input(index)) : full(call.graph(), DType::f32, {}, 0));
  }
  if (call.has_input(4)) operands.push_back(as_scalar(call.input(4)));
  return call.on_host(operands, [is_centred = call.flag("center_point_box")](const Tensors& given, const RandomKey&) {
    return suppress_boxes(given, is_centred);
  });
}

}  // namespace

Converters selection_converters() {
  return {{"Compress", convert_compress},
          {"NonMaxSuppression", convert_non_max_suppression},
          {"NonZero", convert_non_zero},
          {"TopK", convert_top_k},
          {"Unique", convert_unique}};
}

}  // namespace pumice::onnx
