#include "ir/constant.h"

#include "core/convert.h"
#include "core/hash.h"

namespace pumice::ir {

ConstantPtr literal(const Tensor& tensor) {
  Tensor copy(tensor.dtype(), tensor.shape());
  convert(tensor.data(), tensor.dtype(), copy.mutable_data(), tensor.dtype(), tensor.elements());
  return std::make_shared<Constant>(
      Constant{to_string(copy.type()) + fingerprint(copy.data(), copy.bytes()), copy.type(), [copy] { return copy; }});
}

ConstantPtr converted(const ConstantPtr& constant, DType dtype) {
  if (constant->stored.dtype == dtype) return constant;
  return std::make_shared<Constant>(Constant{constant->key + " as " + to_string(dtype),
                                             {dtype, constant->stored.shape},
                                             [constant, dtype] { return constant->load().to(dtype); }});
}

}  // namespace pumice::ir
