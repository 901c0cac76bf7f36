#pragma once

#include "plan/lowering.hpp"

namespace matfuse::kernels::stencil {

// What one index of a map takes from the L1 cache, as a stencil if it is one. See map/effort.hpp.
double words_loaded(const plan::Formula& map, const plan::Lowering& lowering);

// Whether a reduction's operand is a stencil so wide that making each of its loads for each element
// would take longer than a trip to memory.
bool is_sooner_stored(const plan::Formula& operand, const plan::Lowering& lowering);

}  // namespace matfuse::kernels::stencil
