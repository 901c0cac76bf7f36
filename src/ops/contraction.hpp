// Sums of products over named axes, as matrix products, which the planner then orders.
#pragma once

#include <vector>

#include "matfuse/expr.hpp"

namespace matfuse::ops {

using Labels = std::vector<int>;

// An array with a label for each axis. One that is repeated stands for a diagonal.
struct Factor {
  Expr array;
  Labels labels;
};

// The product of the factors, summed over the labels that `output` lacks. All axes of a label have
// one size, except that a whole factor may have size 1 there. See `einsum` for `optimize`.
Expr contract(std::vector<Factor> factors, const Labels& output, bool optimize = false);

}  // namespace matfuse::ops
