#include "plan/layout.h"

#include <algorithm>

namespace pumice::plan {

bool share_axis(const std::vector<View*>& views, int axis, std::size_t most) {
  std::vector<Axis*> axes;
  for (View* view : views) {
    if (*view) axes.push_back(&view->axes[axis]);
  }
  return refine_together(axes) && axes[0]->size() <= most;
}

bool all_flat(const View& view) {
  return std::ranges::all_of(view.axes, [](const Axis& axis) { return axis.size() == 1; });
}

bool has_adjacent_rows(const View& view) {
  const int last = view.rank() - 1;
  return !view || (view.is_unit(last) && view.is_flat(last - 1));
}

bool all_contiguous(std::initializer_list<const View*> views) {
  return std::ranges::all_of(views, [](const View* view) { return !*view || view->is_contiguous(); });
}

}  // namespace pumice::plan
