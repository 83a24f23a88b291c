#include "plan/settle.h"

#include <algorithm>

namespace pumice::plan {
namespace {

using ViewList = std::vector<View*>;

/// Splits one axis alike in every view that is present, into at most `most` dims.
bool share_axis(const ViewList& views, int axis, std::size_t most) {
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

bool settle_views(Elementwise& k, const Target&) {
  ViewList views{&k.out};
  for (View& input : k.inputs) views.push_back(&input);
  for (int axis = 0; axis < k.out.rank(); ++axis) {
    if (!share_axis(views, axis, SIZE_MAX)) return false;
  }
  for (View* view : views) {
    std::vector<Axis> flat{Axis(1)};
    for (const Axis& axis : view->axes) {
      for (const Dim& dim : axis) flat.push_back({dim});
    }
    view->axes = std::move(flat);
  }
  // As one axis in the output's order, refining joins whatever continues in every view.
  const Shape order = memory_order(k.out);
  for (View* view : views) {
    Axis dims;
    for (const std::int64_t axis : order) dims.push_back(view->axes[axis][0]);
    view->axes = {dims};
  }
  share_axis(views, 0, SIZE_MAX);
  for (View* view : views) {
    const Axis dims = view->axes[0];
    view->axes.clear();
    for (const Dim& dim : dims) view->axes.push_back({dim});
  }
  return true;
}

bool settle_views(Matmul& k, const Target& target) {
  View& residual = k.epilogue.residual;
  return share_axis({&k.a, &k.b, &k.out, &residual}, 0, 2) && has_adjacent_rows(k.a) && has_adjacent_rows(k.b) &&
         has_adjacent_rows(k.out) && has_adjacent_rows(residual) && has_adjacent_rows(k.normalized) &&
         all_contiguous({&k.epilogue.bias}) &&
         (!k.prologue || (all_contiguous({&k.prologue->gain, &k.prologue->bias}) && target.accepts(k)));
}

bool settle_views(Conv& k, const Target& target) {
  const bool keeps_channels_last = k.x.stride(1) != 1 || k.out.is_unit(1);
  return all_flat(k.x) && all_flat(k.out) && all_flat(k.epilogue.residual) && all_flat(k.normalized) &&
         keeps_channels_last && all_contiguous({&k.w, &k.epilogue.bias}) &&
         (!k.norm || (all_contiguous({&k.norm->gain, &k.norm->bias}) && target.accepts(k)));
}

bool settle_views(Attention& k, const Target& target) {
  const ViewList all{&k.q, &k.k, &k.v, &k.out};
  const bool regular = share_axis(all, 0, 2) && share_axis(all, 1, 1) && share_axis({&k.q, &k.out}, 2, 2) &&
                       share_axis({&k.k, &k.v}, 2, 2) &&
                       std::ranges::all_of(all, [](const View* view) { return view->is_flat(3); });
  return regular && k.q.dtype == k.k.dtype && k.q.dtype == k.v.dtype && all_contiguous({&k.key_lengths}) &&
         (all_contiguous({&k.q, &k.k, &k.v, &k.out}) || target.accepts(k));
}

bool settle_views(CachedAttention& k, const Target&) {
  return all_flat(k.q) && k.q.is_unit(2) && k.q.axes == k.k.axes && k.q.axes == k.v.axes &&
         all_contiguous({&k.keys, &k.values, &k.position, &k.ancestors, &k.out});
}

bool settle_views(SearchStep& k, const Target&) {
  return all_contiguous({&k.logits, &k.rules, &k.tokens, &k.ancestors, &k.scores, &k.position, &k.last, &k.log});
}

bool settle_views(CrossEntropy& k, const Target&) {
  return all_contiguous({&k.logits, &k.targets, &k.out}) && k.out.dtype == DType::f32;
}

bool settle_views(Reduce& k, const Target&) { return k.x.is_flat(1) && k.out.is_contiguous(); }

bool settle_views(LayerNorm& k, const Target&) {
  return has_adjacent_rows(k.x) && has_adjacent_rows(k.out) && all_contiguous({&k.norm.gain, &k.norm.bias});
}

bool settle_views(auto& k, const Target&) { return has_adjacent_rows(k.x) && has_adjacent_rows(k.out); }

}  // namespace

bool settle(Kernel& kernel, const Target& target) {
  return std::visit([&](auto& k) { return settle_views(k, target); }, kernel);
}

bool is_copy(const Elementwise& kernel) {
  if (kernel.start || kernel.inputs.size() != 1) return false;
  return std::ranges::all_of(kernel.program, [&](const Instruction& step) {
    const bool rounds_as_the_store_does = step.dtype == DType::f32 || step.dtype == kernel.out.dtype;
    return step.op == ir::Op::input || (step.op == ir::Op::cast && is_float(kernel.inputs[0].dtype) &&
                                        is_float(step.dtype) && rounds_as_the_store_does);
  });
}

}  // namespace pumice::plan
