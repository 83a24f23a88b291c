#include <pumice/onnx.h>

#include <cstring>

#include "bindings.h"

namespace pumice::python {
namespace {

using Bytes = nb::ndarray<const std::uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

Tensor copy_tensor(const std::string& dtype_name, const Shape& shape, const Bytes& bytes) {
  for (const DType dtype : {DType::f32, DType::f16, DType::i32, DType::i64, DType::i8, DType::u8, DType::boolean}) {
    if (to_string(dtype) != dtype_name || TensorType{dtype, shape}.bytes() != bytes.size()) continue;
    Tensor tensor(dtype, shape);
    if (bytes.size() > 0) std::memcpy(tensor.mutable_data(), bytes.data(), bytes.size());
    return tensor;
  }
  throw Error(ErrorKind::internal, "the bytes do not make a tensor of " + dtype_name + to_string(shape));
}

nb::list descriptions_of(const std::vector<onnx::TensorInfo>& infos) {
  nb::list descriptions;
  for (const onnx::TensorInfo& info : infos) {
    nb::list shape;
    for (const auto& dimension : info.shape.value_or(std::vector<onnx::TensorInfo::Dimension>())) {
      shape.append(dimension.size >= 0 ? nb::cast(dimension.size) : lenient_str(dimension.name));
    }
    descriptions.append(
        nb::make_tuple(lenient_str(info.name), info.element_type, info.shape ? nb::object(shape) : nb::none()));
  }
  return descriptions;
}

onnx::Session open_session(const nb::bytes& source, bool is_path, const Device& device, const std::string& precision,
                           std::uint64_t seed) {
  const std::string_view bytes(source.c_str(), source.size());
  const nb::gil_scoped_release released;
  return {is_path ? onnx::Model(std::string(bytes)) : onnx::Model::from_bytes(bytes.data(), bytes.size()),
          device,
          {.precision = precision_named(precision), .seed = seed}};
}

/// For each output: its name, the model's type for it, its dtype, its shape and a copy of its bytes.
nb::list run_session(onnx::Session& session, const std::vector<std::pair<std::string, Tensor>>& given) {
  NamedTensors inputs;
  for (const auto& [name, tensor] : given) inputs.set(name, tensor);
  const NamedTensors outputs = (nb::gil_scoped_release(), session.run(inputs));
  const onnx::SessionReport report = session.report();
  nb::list results;
  for (const auto& [name, output] : outputs) {
    const Tensor tensor = output.dtype() == DType::bf16 ? output.to(DType::f32) : output;
    results.append(nb::make_tuple(lenient_str(name), report.import.element_types.at(name), to_string(tensor.dtype()),
                                  tensor.shape(), nb::bytearray(tensor.data(), tensor.bytes())));
  }
  return results;
}

}  // namespace

void bind_onnx(nb::module_& module) {
  nb::class_<Tensor>(module, "Tensor");  // NOLINT(bugprone-unused-raii)
  module.def("copy_tensor", copy_tensor, WithoutGil());
  nb::class_<onnx::Session>(module, "Session")
      .def("inputs", [](const onnx::Session& session) { return descriptions_of(session.inputs()); })
      .def("outputs", [](const onnx::Session& session) { return descriptions_of(session.outputs()); })
      .def("run", run_session);
  module.def("open_session", open_session);
}

}  // namespace pumice::python
