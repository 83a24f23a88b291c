#include "train/gradient_sum.h"

#include "ops/rules.h"

namespace pumice::train {

void GradientSum::add(const Value& gradient) { whole_ = whole_ ? whole_ + gradient : gradient; }

bool GradientSum::add_if_part(const Node& reader, const Value& gradient) {
  if (ir::op_of(reader) != ir::Op::slice) return false;
  int axis = -1;
  for (int i = 0; i < gradient.rank(); ++i) {
    if (reader.attributes().integers("steps")[i] != 1) return false;
    if (gradient.dim(i) == reader.input(0).dim(i)) continue;
    if (axis >= 0) return false;
    axis = i;
  }
  if (axis < 0) return false;
  const std::int64_t start = reader.attributes().integers("starts")[axis];
  const auto twin = parts_[axis].find(start);
  if (twin != parts_[axis].end() && twin->second.shape() == gradient.shape()) {
    twin->second = twin->second + gradient;
  } else {
    parts_[axis].emplace(start, gradient);
  }
  return true;
}

Value GradientSum::total(const TensorType& type) {
  for (auto& [along, parts] : parts_) {
    const int axis = along;
    // Each round joins parts that do not overlap.
    while (!parts.empty()) {
      const Graph graph = parts.begin()->second.graph();
      std::vector<Value> row;
      std::int64_t end = 0;
      const auto fill_to = [&](std::int64_t start) {
        if (start > end) row.push_back(full(graph, type.dtype, ops::with_size(type.shape, axis, start - end), 0));
      };
      for (auto part = parts.begin(); part != parts.end(); part = parts.lower_bound(end)) {
        fill_to(part->first);
        row.push_back(part->second);
        end = part->first + part->second.dim(axis);
        parts.erase(part);
      }
      fill_to(type.shape[axis]);
      add(concat(row, axis));
    }
  }
  return whole_;
}

}  // namespace pumice::train
