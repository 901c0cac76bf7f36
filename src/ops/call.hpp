// Calls of routines, and their operands' axes.
#pragma once

#include <vector>

#include "ir/routine.hpp"
#include "ops/arguments.hpp"

namespace matfuse::ops {

// The results of a routine. The first `batch` axes of the operands must be the same.
Exprs call(const ir::Routine& routine, int batch, const Exprs& operands,
           std::vector<ir::Core> results, std::vector<i64> settings = {});

// The call's batch axes, followed by `core`.
Shape with_batch(const Expr& operand, int batch, const Shape& core);

}  // namespace matfuse::ops
