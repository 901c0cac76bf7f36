#pragma once

#include "bindings.hpp"
#include "matfuse/array.hpp"

namespace matfuse::python {

// Views the elements of a DLPack capsule of any version, for as long as the capsule lives.
Array view_of_capsule(nb::handle capsule);

// Relabels a capsule of 16-bit integers, since NumPy cannot export the bfloat16 of ml_dtypes.
nb::object as_bfloat16(nb::object capsule);

}  // namespace matfuse::python
