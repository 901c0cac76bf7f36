// CuPy's arrays, by their attributes. That saves a warm call a little over their export by DLPack.
#pragma once

#include <optional>

#include "bindings.hpp"
#include "matfuse/array.hpp"

namespace matfuse::python {

// Views a `cupy.ndarray` for as long as that lives. Nothing if its dtype or strides are unusual.
std::optional<Array> view_of_cupy(nb::handle array);

}  // namespace matfuse::python
