#include <exception>

#include "bindings.hpp"
#include "gil.hpp"
#include "matfuse/error.hpp"
#include "matfuse/system.hpp"
#include "ops/types.hpp"

namespace matfuse::python {
namespace {

PyObject* exception_type(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::value: return PyExc_ValueError;
    case ErrorKind::type: return PyExc_TypeError;
    case ErrorKind::index: return PyExc_IndexError;
    case ErrorKind::linalg: return nb::module_::import_("numpy.linalg").attr("LinAlgError").ptr();
    case ErrorKind::zero_division: return PyExc_ZeroDivisionError;
    case ErrorKind::memory: return PyExc_MemoryError;
    case ErrorKind::io: return PyExc_OSError;
    case ErrorKind::interrupted: return PyExc_KeyboardInterrupt;
    default: return PyExc_RuntimeError;
  }
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const ops::Overflow& error) {
    static PyObject* const both = PyErr_NewException(
        "matfuse.OverflowError", PyTuple_Pack(2, PyExc_OverflowError, PyExc_ValueError), nullptr);
    PyErr_SetString(both, error.what());
  } catch (const Error& error) {
    PyErr_SetString(exception_type(error.kind()), error.what());
  }
}

void bind_system(nb::module_& module) {
  module.def("version", &version);
  module.def("add_library_root", &add_library_root);
  module.def("release_memory", [] { without_gil(release_memory); });
  module.def("gpu_count", released(&gpu_count),
             "How many GPUs can be used. This starts CUDA; with no driver it is 0.");
  module.def("system_report", released(&system_report),
             "The devices, the libraries found and the kernel cache, as text. This starts CUDA.");
  module.def("compile_report", released(&compile_report), nb::arg("source"), nb::arg("target"),
             "Compiles one of a step's `sources`, and returns the report of registers and spills.");
}

}  // namespace
}  // namespace matfuse::python

NB_MODULE(_core, module) {
  using namespace matfuse::python;
  // A user's module-level fused functions may outlive the interpreter's last collection.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  heed_signals_and_exit();
  bind_system(module);
  bind_operations(module);
  bind_graphs(module);
  bind_gradients(module);
  bind_programs(module);
  bind_shortcuts(module);
  bind_calls(module);
  bind_stages(module);
  bind_transforms(module);
  bind_xla(module);
}
