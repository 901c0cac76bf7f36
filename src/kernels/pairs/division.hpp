// An IEEE division branches to a slow path, so the compiler cannot interleave it with its
// neighbours. A kernel with many warps hides that, but the tensor kernel has two to a scheduler.
#pragma once

#include "plan/formula.hpp"

namespace matfuse::kernels::pairs {

// A stream's code for each pair, with only the fast path of its float32 divisions. That gives the
// same bits unless an operand is extremely large or small. Two more results tell if one is: the
// first for divisions that need no running peak, and the second for the others. Exponentials are
// often that small, so their quotients stay as they are.
plan::Formula with_quick_divisions(const plan::Formula& of_pair);

}  // namespace matfuse::kernels::pairs
