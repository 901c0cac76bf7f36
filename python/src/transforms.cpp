// Lends NumPy's compiled transforms to the CPU.
#include "bindings.hpp"
#include "routines/pocketfft.hpp"

namespace matfuse::python {
namespace {

using routines::Pocketfft;

// The start of PyUFuncObject, which is part of NumPy's binary interface.
struct Ufunc {
  PyObject head;
  int inputs, outputs, arguments, identity;
  decltype(Pocketfft::Loop::run)* loops;
  void** data;
};

// The caller has seen that the loops are for float64 and then float32.
Pocketfft::Ufunc loops_of(nb::handle given) {
  const auto* ufunc = reinterpret_cast<const Ufunc*>(given.inc_ref().ptr());
  const auto loop = [&](int i) {
    return Pocketfft::Loop{ufunc->loops[i], ufunc->data ? ufunc->data[i] : nullptr};
  };
  return {loop(1), loop(0)};
}

}  // namespace

void bind_transforms(nb::module_& module) {
  module.def("lend_pocketfft", [](const nb::args& ufuncs) {
    routines::lend_pocketfft({loops_of(ufuncs[0]), loops_of(ufuncs[1]), loops_of(ufuncs[2]),
                              loops_of(ufuncs[3]), loops_of(ufuncs[4])});
  });
}

}  // namespace matfuse::python
