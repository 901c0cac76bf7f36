// How long a GPU takes over ordinary kernels. Every skeleton's bid is weighed against this.
#pragma once

#include "plan/lowering.hpp"

namespace matfuse::kernels {

// How many simple instructions one operation on this type is worth, and one index of a formula.
double weight_of(DType dtype, const plan::Target& target);
double instructions_in(const plan::Formula& formula, const plan::Target& target);

// Of one kernel that evaluates these formulas at each of their indices.
double seconds_for_pass(std::initializer_list<const plan::Formula*> formulas,
                        const plan::Lowering& lowering);

// Of any task but a loop.
double seconds_alone_on_gpu(const plan::Task& task, const plan::Lowering& lowering);

}  // namespace matfuse::kernels
