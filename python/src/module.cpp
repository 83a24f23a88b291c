// Errors, signals and devices.

#include <initializer_list>

#include "bindings.h"

namespace pumice::python {
namespace {

const char* error_class(const Error& error) {
  if (dynamic_cast<const OverflowError*>(&error) != nullptr) return "OverflowError";
  switch (error.kind()) {
    case ErrorKind::invalid_argument: return "InvalidArgumentError";
    case ErrorKind::invalid_file: return "InvalidFileError";
    case ErrorKind::unsupported: return "UnsupportedError";
    case ErrorKind::out_of_memory: return "OutOfMemoryError";
    case ErrorKind::device: return "DeviceError";
    case ErrorKind::network: return "NetworkError";
    default: return "Error";
  }
}

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object instance = python_error_for(error);
    PyErr_SetObject(instance.type().ptr(), instance.ptr());
  }
}

template <class Choice>
Choice choice_named(const std::string& what, const std::string& name, std::initializer_list<Choice> choices) {
  std::string names;
  for (const Choice choice : choices) {
    if (to_string(choice) == name) return choice;
    names += (names.empty() ? "" : ", ") + to_string(choice);
  }
  throw Error(ErrorKind::invalid_argument, what + " is '" + name + "', but must be one of " + names);
}

nb::dict fields_of(const DeviceInfo& info) {
  nb::list tiers;
  for (const Tier tier : info.tiers) tiers.append(to_string(tier));
  nb::dict fields;
  fields["id"] = info.id;
  fields["description"] = lenient_str(info.description);
  fields["is_gpu"] = info.is_gpu;
  fields["precision"] = to_string(info.precision);
  fields["tiers"] = tiers;
  fields["tier"] = info.tiers.empty() ? nb::none() : nb::cast(to_string(info.tier));
  fields["memory_bytes"] = info.memory_bytes;
  fields["note"] = lenient_str(info.note);
  return fields;
}

Device open_device(const std::string& id, int threads, const std::string& tier) {
  return Device::open(id, {.threads = threads,
                           .tier = choice_named("tier", tier, {Tier::automatic, Tier::portable, Tier::khr, Tier::nv})});
}

nb::list list_devices() {
  const std::vector<DeviceInfo> infos = (nb::gil_scoped_release(), Device::list());
  nb::list devices;
  for (const DeviceInfo& info : infos) devices.append(fields_of(info));
  return devices;
}

void bind_devices(nb::module_& module) {
  nb::class_<Device>(module, "Device").def("info", [](const Device& device) { return fields_of(device.info()); });
  module.def("open_device", open_device, WithoutGil());
  module.def("list_devices", list_devices);
}

}  // namespace

nb::str lenient_str(const std::string& text) {
  PyObject* const decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

nb::object python_error_for(const Error& error) {
  return nb::module_::import_("pumice._errors").attr(error_class(error))(lenient_str(error.what()));
}

Precision precision_named(const std::string& name) {
  return choice_named("precision", name, {Precision::automatic, Precision::f32, Precision::f16, Precision::int8});
}

bool Signals::arrived() {
  // Taking the GIL from a busy thread costs 5 ms, which is many decode steps.
  constexpr std::chrono::milliseconds interval(100);
  if (raised_ || std::chrono::steady_clock::now() - last_check_ < interval) return raised_ != nullptr;
  const nb::gil_scoped_acquire gil;
  if (gil.is_valid() && PyErr_CheckSignals() != 0) raised_ = std::make_exception_ptr(nb::python_error());
  last_check_ = std::chrono::steady_clock::now();
  return raised_ != nullptr;
}

}  // namespace pumice::python

NB_MODULE(_core, module) {  // NOLINT
  namespace python = pumice::python;
  // A model in a global variable is no leak.
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator(python::translate_error);
  module.attr("version") = PUMICE_VERSION;
  python::bind_devices(module);
  python::bind_images(module);
  python::bind_florence2(module);
  python::bind_finetune(module);
  python::bind_onnx(module);
}
