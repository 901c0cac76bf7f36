// The parts of matfuse._core. The package in ../matfuse gives them their public form.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "matfuse/dtype.hpp"

namespace nb = nanobind;

// A DType crosses to and from Python as NumPy's name for it.
template <>
struct nb::detail::type_caster<matfuse::DType> {
  NB_TYPE_CASTER(matfuse::DType, const_name("str"))

  template <class Flags>
  bool from_python(handle source, Flags, cleanup_list*) noexcept {
    if (!isinstance<str>(source)) return false;
    const auto dtype = matfuse::dtype_named(borrow<str>(source).c_str());
    if (dtype) value = *dtype;
    return dtype.has_value();
  }

  static handle from_cpp(matfuse::DType dtype, rv_policy, cleanup_list*) noexcept {
    const std::string_view name = matfuse::name_of(dtype);
    return str(name.data(), name.size()).release();
  }
};

namespace matfuse::python {

// A name that Python need not hash again.
inline nb::handle interned(const char* name) { return PyUnicode_InternFromString(name); }

void bind_operations(nb::module_& module);
void bind_registry(nb::module_& module);
void bind_graphs(nb::module_& module);
void bind_gradients(nb::module_& module);
void bind_transforms(nb::module_& module);
void bind_xla(nb::module_& module);
void bind_programs(nb::module_& module);
void bind_shortcuts(nb::module_& module);
void bind_calls(nb::module_& module);
void bind_stages(nb::module_& module);

}  // namespace matfuse::python
