#pragma once

#include <cstddef>

#include "blocks/arrangement.hpp"
#include "ir/function.hpp"
#include "matfuse/dtype.hpp"

namespace matfuse::kernels::scan {

// Scans a block in place. If there is a `carry`, that row comes before each segment.
using RunningLoop = void (*)(std::byte* values, blocks::Extents extents, const std::byte* carry);

// For add and multiply; otherwise null. Only rows of one element may be given to a sum of floats.
RunningLoop running_loop(ir::Function function, DType dtype);

}  // namespace matfuse::kernels::scan
