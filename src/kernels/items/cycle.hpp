// A loop in which each element of the state is an item of its own, but for one product or sweep:
//
//   state = after(state, operation(before(state)))
//
// A kernel for the operation can then keep the state from step to step.
#pragma once

#include <optional>
#include <vector>

#include "plan/task.hpp"

namespace matfuse::kernels::items {

struct Cycle {
  // The one task of a loop's body that is not a map, if the loop has a fixed count.
  static const plan::Task* operation_of(const plan::Task& loop);

  // Whether a formula in the loop's body gives the same at every step.
  static bool is_fixed(const plan::Formula& formula, const plan::Task& loop);

  // Given the operation's changing operand and its store, over one domain.
  static std::optional<Cycle> of(const plan::Task& loop, const plan::Formula& operand,
                                 const plan::Formula& store, int step_axis);

  i64 count;
  std::vector<DType> state;

  // Over that domain. It gives the first state, and its destinations take the last.
  plan::Formula initial;

  // Over that domain, with one more axis for the step at `step_axis`. Their arguments are the state
  // and, for `after`, then the operation's result.
  plan::Formula before;
  plan::Formula after;
};

}  // namespace matfuse::kernels::items
