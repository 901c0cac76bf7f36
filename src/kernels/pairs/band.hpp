// Masks that are conditions on the index, and the tiles that they let a kernel skip.
#pragma once

#include "plan/formula.hpp"

namespace matfuse::kernels::pairs {

// A comparison of indices, as in `arange(n)[:, None] >= arange(n)`, becomes a guard. Any other
// instruction stays as it is.
plan::Instruction as_guard(const plan::FormulaBuilder& code, plan::Instruction instruction);

}  // namespace matfuse::kernels::pairs
