// Halves and complex numbers end here: no later pass, loop or kernel knows them.
#pragma once

#include "ir/node.hpp"

namespace matfuse::plan {

// The same memory in a native type. A half is a uint16, and a complex number is two reals along
// one more axis.
ArraySpec as_stored(ArraySpec spec);
Array as_stored(const Array& array);

// The same graph in native types, with its arrays and its results as they are stored. In between,
// a half is a float32 that is rounded after each operation, and a complex array is two real ones.
ir::Nodes use_native_types(const ir::Nodes& results);

}  // namespace matfuse::plan
