#include "ir/constant.h"

#include "core/convert.h"
#include "core/hash.h"

namespace pumice::ir {
namespace {

constexpr const char* transient_mark = "<transient>";

}  // namespace

std::string transient(const std::string& key) { return transient_mark + key; }
bool is_transient(const std::string& key) { return key.find(transient_mark) != std::string::npos; }

Constant derived(const std::string& recipe, const std::vector<ConstantPtr>& sources, bool repacks, TensorType stored,
                 std::function<Tensor()> load) {
  std::string text = recipe;
  std::int64_t steps = 1;
  for (const ConstantPtr& source : sources) {
    text += '\n' + source->key;
    steps += source->lazy_loads;
  }
  const std::string key = fingerprint(text);
  return {repacks && !is_transient(text) ? key : transient(key), std::move(stored), std::move(load), steps};
}

ConstantPtr shallow(const ConstantPtr& constant) {
  if (constant->lazy_loads <= most_lazy_loads) return constant;
  return std::make_shared<Constant>(
      Constant{constant->key, constant->stored, [value = constant->load()] { return value; }, 0, constant->padding});
}

ConstantPtr literal(const Tensor& tensor) {
  Tensor copy(tensor.dtype(), tensor.shape());
  convert(tensor.data(), tensor.dtype(), copy.mutable_data(), tensor.dtype(), tensor.elements());
  const std::string key = transient(to_string(copy.type()) + fingerprint(copy.data(), copy.bytes()));
  return std::make_shared<Constant>(Constant{key, copy.type(), [copy] { return copy; }});
}

ConstantPtr converted(const ConstantPtr& constant, DType dtype) {
  if (constant->stored.dtype == dtype) return constant;
  Constant result = derived(to_string(dtype), {constant}, true, {dtype, constant->stored.shape},
                            [constant, dtype] { return constant->load().to(dtype); });
  result.padding = constant->padding;
  return std::make_shared<Constant>(std::move(result));
}

}  // namespace pumice::ir
