// A product of a reordered chain, whose terms may leave the range that the written order keeps to.
//
// An ordinary product runs first. Then one step looks for sums that are in doubt, clears them if
// the operands' sizes show that no term left the range, and otherwise computes them again with
// exponents of their own. On ordinary data it only looks.
#pragma once

#include <optional>
#include <vector>

#include "plan/lowering.hpp"

namespace matfuse::kernels::mend {

struct Operand {
  plan::Formula size;   // the magnitude; 0 for Inf and NaN, but Inf for a value that has spilled
  plan::Formula parts;  // the significand and the exponent
};

struct Problem {
  // Nothing, if the task is not one to be mended. A kernel that `has_sums` looks at them for free.
  static std::optional<Problem> of(const plan::Task& task, plan::Lowering& lowering,
                                   bool has_sums = false);

  plan::Task ordinary;  // the product that runs first
  DType dtype;
  i64 depth;
  std::vector<i64> bands;  // as Depths takes them
  bool spills;             // the result is an operand in turn, so underflow matters too
  Operand left, right;

  // If the result costs more to look at than the operands, it is they that are. The ordinary
  // product has then been through the task's store, and `sums` is NaN throughout.
  bool looks_at_sums;
  plan::Formula sums;

  plan::Formula store;  // of a significand and an exponent
  bool always_stores;   // the ordinary product went to a temporary

  plan::Step describe() const;
};

}  // namespace matfuse::kernels::mend
