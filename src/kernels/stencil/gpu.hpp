#pragma once

#include "plan/lowering.hpp"

namespace matfuse::kernels::stencil {

// What one index of a map takes from the L1 cache, as a stencil if it is one. The unit is a load
// of one word by each lane from neighbouring addresses.
double words_loaded(const plan::Formula& map, const plan::Lowering& lowering);

}  // namespace matfuse::kernels::stencil
