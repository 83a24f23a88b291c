#pragma once

// pumice._core: the library's calls, nearly one to one. The Python files beside it make the public interface.

#include <chrono>
#include <cstdint>
#include <exception>
#include <string>
#include <vector>

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <pumice/device.h>
#include <pumice/error.h>

namespace pumice::python {

namespace nb = nanobind;

using WithoutGil = nb::call_guard<nb::gil_scoped_release>;
using Pixels = nb::ndarray<const std::uint8_t, nb::shape<-1, -1, 3>, nb::c_contig, nb::device::cpu>;

/// For text that may quote a file's name, and so need not be UTF-8.
nb::str lenient_str(const std::string& text);
/// Paths arrive as bytes.
inline std::string string_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }
/// An instance of the matching class in pumice._errors.
nb::object python_error_for(const Error& error);
Precision precision_named(const std::string& name);

/// Lets Ctrl-C end a call that runs without the GIL.
class Signals {
 public:
  /// Runs `work` without the GIL, and raises what a signal's handler raised meanwhile.
  template <class Work>
  auto run(const Work& work) {
    try {
      auto result = (nb::gil_scoped_release(), work());
      if (!raised_) return result;
    } catch (const Error&) {
      if (!raised_) throw;
    }
    std::rethrow_exception(raised_);
  }

  /// For `work` to call often. True once it should stop.
  bool arrived();

 private:
  std::chrono::steady_clock::time_point last_check_ = std::chrono::steady_clock::now();
  std::exception_ptr raised_;
};

void bind_images(nb::module_& module);
void bind_florence2(nb::module_& module);
void bind_finetune(nb::module_& module);
void bind_onnx(nb::module_& module);

}  // namespace pumice::python
