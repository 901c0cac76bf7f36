// Separates the part of a sweep's rule that is the same in every row.
#pragma once

#include <vector>

#include "kernels/sweep/problem.hpp"

namespace matfuse::kernels {

struct SplitRule {
  // Over one row. Its first result is false in the columns that the rule leaves as they are.
  plan::Formula invariants;
  // The rule for the other columns. It has no axes, and takes the rest of those results after its
  // own arguments.
  plan::Formula varying;
  std::vector<DType> arguments;  // of `varying`
};

SplitRule split_rule(const Sweeps& sweeps);

}  // namespace matfuse::kernels
