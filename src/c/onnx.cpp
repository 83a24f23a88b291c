#include <pumice/onnx.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <utility>

#include "c/boundary.h"

namespace pumice::c {
namespace {

std::string held_type(const std::string& declared) {
  const std::map<std::string, std::string> others = {
      {"f64", "f32"}, {"i16", "i32"}, {"u16", "i32"}, {"u32", "i64"}, {"u64", "i64"}};
  return others.contains(declared) ? others.at(declared) : declared;
}

/// A copy, since C's memory may be misaligned and its true may be any byte but 0.
Tensor tensor_of(const pumice_tensor& given) {
  constexpr std::int64_t highest_rank = 64;
  const DType dtype =
      choice_named(fmt::format("the dtype of '{}'", given.name), text_or(given.dtype),
                   {DType::f32, DType::f16, DType::bf16, DType::i32, DType::i64, DType::i8, DType::u8, DType::boolean});
  PUMICE_CHECK(given.rank >= 0 && given.rank <= highest_rank, "the rank of '{}' is {}", given.name, given.rank);
  PUMICE_CHECK(given.rank == 0 || given.shape != nullptr, "the shape of '{}' is null", given.name);
  const TensorType type = {dtype, Shape(given.shape, given.shape + given.rank)};
  PUMICE_CHECK(type.bytes() == given.bytes, "'{}' is {}, which takes {} bytes, not {}", given.name, to_string(type),
               type.bytes(), given.bytes);
  Tensor tensor(dtype, type.shape);
  if (given.bytes == 0) return tensor;
  PUMICE_CHECK(given.data != nullptr, "the data of '{}' is null", given.name);
  auto* const bytes = static_cast<std::uint8_t*>(std::memcpy(tensor.mutable_data(), given.data, given.bytes));
  if (dtype == DType::boolean)
    std::replace_if(
        bytes, bytes + given.bytes, [](std::uint8_t byte) { return byte > 1; }, 1);
  return tensor;
}

NamedTensors named_tensors_of(const pumice_tensor* inputs, std::size_t count) {
  NamedTensors tensors;
  for (std::size_t i = 0; i < count; ++i) {
    const std::string name = required(required(inputs, "inputs")[i].name, "an input's name");
    PUMICE_CHECK(!tensors.contains(name), "'{}' is given twice", name);
    tensors.set(name, tensor_of(inputs[i]));
  }
  return tensors;
}

}  // namespace
}  // namespace pumice::c

namespace c = pumice::c;

// The lists of these two point into their other members, so neither is copied or moved.
struct pumice_onnx {
  explicit pumice_onnx(pumice::onnx::Session opened) : session(std::move(opened)) {
    for (const pumice::onnx::TensorInfo& info : session.inputs()) {
      pumice::Shape& shape = shapes.emplace_back();
      if (info.shape) {
        for (const auto& dimension : *info.shape) shape.push_back(dimension.size);
      }
      inputs.push_back({info.name.c_str(), dtypes.emplace_back(c::held_type(info.element_type)).c_str(), shape.data(),
                        info.shape ? std::ssize(shape) : -1, nullptr, 0});
    }
  }
  pumice_onnx(const pumice_onnx&) = delete;
  pumice_onnx& operator=(const pumice_onnx&) = delete;

  pumice::onnx::Session session;
  std::vector<pumice_tensor> inputs;
  std::deque<std::string> dtypes;
  std::deque<pumice::Shape> shapes;
};

struct pumice_outputs {
  explicit pumice_outputs(pumice::NamedTensors results) : owners(std::move(results)) {
    for (const auto& [name, tensor] : owners) {
      tensors.push_back({name.c_str(), dtypes.emplace_back(to_string(tensor.dtype())).c_str(), tensor.shape().data(),
                         std::ssize(tensor.shape()), tensor.data(), tensor.bytes()});
    }
  }
  pumice_outputs(const pumice_outputs&) = delete;
  pumice_outputs& operator=(const pumice_outputs&) = delete;

  pumice::NamedTensors owners;
  std::vector<pumice_tensor> tensors;
  std::deque<std::string> dtypes;
};

pumice_status pumice_onnx_open(const char* path, const pumice_device* device, const pumice_onnx_options* options,
                               pumice_onnx** session) {
  return c::create(session, [&] {
    const pumice_onnx_options known = c::read_options(options);
    return pumice::onnx::Session(
        std::string(c::required(path, "path")), c::required(device, "device")->device,
        {.precision = c::precision_named(c::text_or(known.precision, "f32")), .seed = known.seed});
  });
}

const pumice_tensor* pumice_onnx_inputs(const pumice_onnx* session, size_t* count) {
  return c::list_of(session, &pumice_onnx::inputs, count);
}

pumice_status pumice_onnx_run(pumice_onnx* session, const pumice_tensor* inputs, size_t count,
                              pumice_outputs** outputs) {
  return c::create(outputs,
                   [&] { return c::required(session, "session")->session.run(c::named_tensors_of(inputs, count)); });
}

void pumice_onnx_free(pumice_onnx* session) { delete session; }

const pumice_tensor* pumice_outputs_tensors(const pumice_outputs* outputs, size_t* count) {
  return c::list_of(outputs, &pumice_outputs::tensors, count);
}

void pumice_outputs_free(pumice_outputs* outputs) { delete outputs; }
