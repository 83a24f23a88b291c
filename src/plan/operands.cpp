#include "plan/kernel.h"

namespace pumice::plan {
namespace {

using Views = std::vector<View*>;

Views with_tail(Views views, Epilogue& epilogue, std::optional<Norm>& norm) {
  views.insert(views.end(), {&epilogue.bias, &epilogue.residual});
  if (norm) views.insert(views.end(), {&norm->gain, &norm->bias});
  return views;
}

Views read_views(Elementwise& k) {
  Views views{&k.start};
  for (View& input : k.inputs) views.push_back(&input);
  if (k.start) views.push_back(&k.out);  // What it does not overwrite must already be there.
  return views;
}
Views read_views(Matmul& k) { return with_tail({&k.a, &k.b}, k.epilogue, k.prologue); }
Views read_views(Conv& k) { return with_tail({&k.x, &k.w}, k.epilogue, k.norm); }
Views read_views(LayerNorm& k) { return {&k.x, &k.norm.gain, &k.norm.bias}; }
Views read_views(Attention& k) { return {&k.q, &k.k, &k.v, &k.key_lengths}; }
Views read_views(CachedAttention& k) { return {&k.q, &k.k, &k.v, &k.keys, &k.values, &k.position, &k.ancestors}; }
Views read_views(SearchStep& k) {
  return {&k.logits, &k.rules, &k.tokens, &k.ancestors, &k.scores, &k.position, &k.last, &k.log};
}
Views read_views(CrossEntropy& k) { return {&k.logits, &k.targets}; }
Views read_views(auto& k) { return {&k.x}; }

Views written_views(Matmul& k) { return {&k.out, &k.normalized}; }
Views written_views(Conv& k) { return {&k.out, &k.normalized}; }
Views written_views(CachedAttention& k) { return {&k.out, &k.keys, &k.values}; }
Views written_views(SearchStep& k) { return {&k.tokens, &k.ancestors, &k.scores, &k.position, &k.last, &k.log}; }
Views written_views(auto& k) { return {&k.out}; }

Views present(Views views) {
  std::erase_if(views, [](const View* view) { return !*view; });
  return views;
}

std::vector<const View*> read_only(const Views& views) { return {views.begin(), views.end()}; }

}  // namespace

Views reads_of(Kernel& kernel) {
  return present(std::visit([](auto& k) { return read_views(k); }, kernel));
}

Views writes_of(Kernel& kernel) {
  return present(std::visit([](auto& k) { return written_views(k); }, kernel));
}

std::vector<const View*> reads_of(const Kernel& kernel) { return read_only(reads_of(const_cast<Kernel&>(kernel))); }
std::vector<const View*> writes_of(const Kernel& kernel) { return read_only(writes_of(const_cast<Kernel&>(kernel))); }

}  // namespace pumice::plan
