// A loop may watch its grid, as for the largest change in a step. If the grid does not depend on
// what is seen, its steps can run ahead, and the work on what they saw can follow as a small loop.
#pragma once

#include "plan/lowering.hpp"

namespace matfuse::kernels::halo {

// A reduction to one value, whose terms may be joined in any order.
struct Watch {
  plan::BufferId terms;  // a name for them, which is no real buffer
  DType dtype;
  ir::Reduction reduction;

  ir::Constant identity() const;
  bool rounds() const { return reduction == ir::Reduction::sum && is_float(dtype); }
};

struct WatchedLoop {
  plan::Task grid;  // has a map of each watch's terms in place of its reduction
  plan::Task rest;  // has the reductions, and all that needs them
  std::vector<Watch> watches;

  static std::optional<WatchedLoop> of(const plan::Task& loop);

  // Given each watch's total for every step.
  void lower_rest(const std::vector<plan::BufferId>& totals, plan::Lowering& lowering) const;
};

}  // namespace matfuse::kernels::halo
